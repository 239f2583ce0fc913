#!/usr/bin/env bash
# Installs libanystride into a temporary prefix, and runs the C example, the C tests and Debian's BLAS test programs.
# It needs a C and a C++ compiler, and installs the Debian packages that are missing.
set -euo pipefail
cd "$(dirname "$0")/../crates/anystride-c"

packages=(pkg-config libblas-dev libblas-test libdlpack-dev)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    as_root=$([ "$EUID" -eq 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root apt-get install -qq -y "${packages[@]}"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
./install.sh "$work" dev
export PKG_CONFIG_PATH=$work/lib/pkgconfig
library=$work/lib/libanystride.so

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Builds and runs one program: run_c SOURCE [FLAG...]
run_c() {
    cc -std=c99 -Wall -Wextra -Werror "$@" -lm -lpthread -ldl -o "$work/program"
    LD_LIBRARY_PATH=$work/lib "$work/program" || fail "$@"
}

read -ra shared < <(pkg-config --cflags --libs anystride)
read -ra static < <(pkg-config --cflags --libs --static anystride | sed 's/-lanystride/-l:libanystride.a/')
[ "$(run_c examples/layer.c -pedantic "${shared[@]}")" = '[[4.5, 1], [10.5, 0]]' ] || fail examples/layer.c
run_c tests/operations.c "${shared[@]}"
run_c tests/operations.c -DANYSTRIDE_OWN_DLPACK "${static[@]}"
run_c tests/blas.c "${shared[@]}"
run_c tests/blas.c "${static[@]}"
run_c tests/gpu.c "${shared[@]}"
run_c tests/released/program.c -Itests/released -DANYSTRIDE_OWN_DLPACK "${shared[@]}"
run_c tests/released/program.c -DANYSTRIDE_OWN_DLPACK "${shared[@]}"
c++ -Wall -Wextra -Werror -pedantic -fsyntax-only -x c++ -include "$work/include/anystride.h" /dev/null

# The reference library would stand in for a routine that we failed to export.
exports=$(nm -D --defined-only "$library")
for routine in {s,d}{dot,axpy,ger} {s,d,c,z}{gemv,gemm,syrk} {c,z}herk; do
    for symbol in "${routine}_" "cblas_$routine"; do
        grep -qw "T $symbol" <<<"$exports" || fail "$symbol is not exported"
    done
done

blas=/usr/lib/$(cc -print-multiarch)/blas
cd "$work"

# Runs one of Debian's programs, which exit 0 even if they fail, and keeps its report: run_blas PROGRAM [INPUT]
run_blas() {
    rm -f ./*.out
    LD_PRELOAD=$library LD_LIBRARY_PATH=$blas "$blas/$1" <"${2:-/dev/null}" >"$1.out" 2>&1
    report=$(cat ./*.out | tr -s ' \n' ' ')
    if grep -qE 'FAIL|FATAL|\*\*\*\*\*|anystride:' <<<"$report"; then
        cat ./*.out >&2
        fail "$1"
    fi
}

expect() {
    grep -qi -- "$1" <<<"$report" || fail "no line says: $1"
    echo "$1"
}

for p in s d; do
    run_blas "xblat1$p"
    for routine in dot axpy; do expect "$p$routine ----- PASS"; done
    run_blas "x${p}cblat1"
    for routine in dot axpy; do expect "cblas_$p$routine ----- PASS"; done
done
for p in s d c z; do
    case $p in
    s | d) levels=('2 gemv ger' '3 gemm syrk') ;;
    c | z) levels=('2 gemv' '3 gemm syrk herk') ;;
    esac
    for level in "${levels[@]}"; do
        read -r level routines <<<"$level"
        run_blas "xblat$level$p" "$blas/${p}blat$level.in"
        for routine in $routines; do
            expect "$p$routine PASSED THE TESTS OF ERROR-EXITS"
            expect "$p$routine PASSED THE COMPUTATIONAL TESTS"
        done
        run_blas "x${p}cblat$level" "$blas/${p}in$level"
        for routine in $routines; do
            expect "cblas_$p$routine PASSED THE TESTS OF ERROR-EXITS"
            # One line for each order. The complex programs of level 2 do not name it.
            passed="cblas_$p$routine PASSED THE [A-Z -]*COMPUTATIONAL TESTS ( *[0-9]* CALLS)"
            expect "$passed $passed"
        done
    done
done
