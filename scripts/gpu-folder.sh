#!/usr/bin/env bash
# Usage: scripts/gpu-folder.sh [FOLDER]
# Builds a folder (dist/gpu by default) whose run.sh runs the GPU tests, compute-sanitizer and the benchmarks on a
# machine without Rust. That machine's glibc must be no older than this one's.
set -euo pipefail
folder=$(realpath -m "${1:-$(dirname "$0")/../dist/gpu}")
cd "$(dirname "$0")/.."

# carry TARGET DESTINATION CARGO_ARGUMENT...: builds a program or a shared library, and copies it without its symbols.
carry() {
    local built
    built=$(cargo "${@:3}" --locked --message-format=json-render-diagnostics | python3 -c '
import json, sys
for message in map(json.loads, sys.stdin):
    if message["reason"] == "compiler-artifact" and message["target"]["name"] == sys.argv[1]:
        last = message["filenames"][0]
print(last)' "$1")
    strip -o "$folder/$2" "$built"
}

mkdir -p "$folder/tests"
tar -c --exclude=__pycache__ --exclude='*.so' python pyproject.toml docs/*.md bench/*.{c,py,json,jsonl} | tar -xC "$folder"
cp scripts/gpu-run.sh "$folder/run.sh"
for name in suite runtime; do carry "$name" "tests/$name" test --no-run -p anystride --test suite --test runtime; done

# One build for all, so that they share their dependencies.
release=(build --release -p anystride-cli -p anystride-cublas -p anystride-py -F anystride-py/command -p anystride --bins --lib --bench runtime)
carry anystride anystride "${release[@]}"
carry runtime bench/host "${release[@]}"
carry anystride_py python/anystride/_native.abi3.so "${release[@]}"
carry anystride_cublas python/anystride/libanystride_cublas.so "${release[@]}"
echo "Copy $folder ($(du -sh "$folder" | cut -f1)) to the GPU machine, and run its run.sh."
