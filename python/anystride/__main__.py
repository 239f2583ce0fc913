"""The anystride command, as a wheel installs it."""

import signal
import sys

from ._native import command


def main() -> int:
    # Python changes these two, and a program that `anystride run` starts would inherit one.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command(["anystride", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
