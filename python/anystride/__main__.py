"""The anystride command, as a wheel installs it."""

import os
import signal
import sys
from pathlib import Path

from ._native import command


def restore_locale() -> None:
    """Where the locale is C, Python sets LC_CTYPE as it starts. Linux keeps the variables that it was started with."""
    os.environ.pop("LC_CTYPE", None)
    for entry in Path("/proc/self/environ").read_bytes().split(b"\0"):
        name, _, value = entry.partition(b"=")
        if name == b"LC_CTYPE":
            os.environb[name] = value


def main() -> int:
    # Python changes these two, and a program that `anystride run` starts would inherit one.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["run"] and sys.platform == "linux":
        restore_locale()
    return command(["anystride", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
