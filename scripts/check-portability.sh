#!/usr/bin/env bash
# Checks that the library and the command compile for macOS on AArch64 and for Windows. Nothing is linked or run.
# It needs micromamba, which fetches a Rust that has both standard libraries.
#
# No C compiler for them is at hand, so no dependency may build C. That is why Cargo.lock keeps pest below 2.9.
set -euo pipefail
cd "$(dirname "$0")/.."

version=1.96.0
targets=(aarch64-apple-darwin x86_64-pc-windows-msvc)
rust=$PWD/target/rust-$version
if [ ! -x "$rust/bin/cargo" ]; then
    packages=(rust "rust-std-$(rustc --print host-tuple)" "${targets[@]/#/rust-std-}")
    micromamba create --quiet --yes --no-deps --channel conda-forge --prefix "$rust" "${packages[@]/%/=$version}"
fi
PATH=$rust/bin:$PATH \
    cargo check --locked --target-dir target/portability -p anystride -p anystride-cli "${targets[@]/#/--target=}"
