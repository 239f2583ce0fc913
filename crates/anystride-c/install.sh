#!/usr/bin/env bash
# Builds libanystride for Linux, and installs it with its headers and its pkg-config file, the anystride command, and
# libanystride_cublas.
# Usage: install.sh PREFIX [CARGO_PROFILE]. DESTDIR, if set, goes before every path that is written.
set -euo pipefail

prefix=$(realpath -m "${1:?usage: install.sh PREFIX [CARGO_PROFILE]}")
profile=${2:-release}
root=$(realpath -m "${DESTDIR:-}$prefix")
cd "$(dirname "$0")"

cargo build --locked -p anystride-c -p anystride-cli -p anystride-cublas --profile "$profile"
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
built=$target/${profile/#dev/debug}
version=$(cargo pkgid -p anystride-c | sed 's/.*[#@]//')

install -D -m 644 -t "$root/include" include/*.h
install -D -m 644 -t "$root/lib" "$built/libanystride.a"
install -D -m 755 -t "$root/bin" "$built/anystride"
install -m 755 -t "$root/lib" "$built/libanystride_cublas.so"
install -m 755 "$built/libanystride.so" "$root/lib/libanystride.so.0"
ln -sf libanystride.so.0 "$root/lib/libanystride.so"
mkdir -p "$root/lib/pkgconfig"
template=$(<anystride.pc.in)
template=${template/@PREFIX@/"${prefix// /\\ }"}
echo "${template/@VERSION@/$version}" >"$root/lib/pkgconfig/anystride.pc"
