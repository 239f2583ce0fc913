#!/usr/bin/env bash
# Checks formatting, lints, documentation and Python's types.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh

cargo fmt --all --check
find crates/anystride-cuda/kernels -type f -exec clang-format --dry-run --Werror {} +
ruff check .
mypy
cargo clippy --workspace --all-targets --locked -- -D warnings
cargo clippy -p anystride --no-default-features --locked -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps --locked
