#!/usr/bin/env bash
# Runs all tests: Rust, Python, C and the examples. It needs Rust, a C compiler and Python 3.11 or later, and installs
# the rest. The tests that need a GPU run only where there is one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh

cargo test --workspace --locked --no-fail-fast
if [ -n "$driver" ]; then
    # One test fills the GPU's memory, so it runs alone.
    cargo test --workspace --locked --no-fail-fast --tests -- --ignored gpu --skip memory_runs_out
    cargo test --workspace --locked --tests -- --ignored memory_runs_out
fi
scripts/test-python.sh
scripts/test-c.sh
scripts/test-examples.sh
