#!/usr/bin/env bash
# Usage: run.sh [tests] [python] [memcheck] [racecheck] [host] [bench]      (all by default)
# Runs in the folder that scripts/gpu-folder.sh builds, and writes its logs to $RESULTS, or else to results/.
# PLANS="map reduce" limits tests and the sanitizer steps to those plans. PYTEST_ADDOPTS='-k NAME' limits python.
# The sanitizer steps need compute-sanitizer on the PATH, and the last two and python need a python3 with PyTorch,
# CuPy and JAX; python also needs pytest and Hypothesis.
set -uo pipefail
results=$(realpath -m "${RESULTS:-$(dirname "$0")/results}")
cd "$(dirname "$0")" && mkdir -p "$results" || exit
export ANYSTRIDE_REQUIRE_GPU=1 RUST_TEST_NOCAPTURE=1 PYTHONUNBUFFERED=1 PYTHONPATH=$PWD/python${PYTHONPATH:+:$PYTHONPATH}
plans=${PLANS:-$(tests/suite --list gpu::plan:: | sed -n 's/^gpu::plan::\([a-z_]*\)::.*/\1/p' | uniq)}
# The products that have tests of their own, each of which tries every plan.
kinds=$([ -n "${PLANS:-}" ] || echo gram groups scales)
failed=0

# logged NAME COMMAND...: runs a command into NAME.log, and prints how it ended.
logged() {
    local name=$1 start=$SECONDS status verdict=ok
    "${@:2}" >"$results/$name.log" 2>&1
    status=$?
    [ "$status" = 0 ] || verdict="FAILED ($status)"
    echo "$name: $verdict in $((SECONDS - start)) s; $(grep -Eo '([0-9]+ (passed|failed|skipped)[;,]? ?)+' "$results/$name.log" | tail -1)"
    return "$status"
}

# One bad access ruins the GPU for all of a process's threads. A second run, in turn, shows which case made it.
tested() {
    logged "$@" && return
    if grep -q 'Device error' "$results/$1.log"; then logged "$1-in-turn" "${@:2}" --test-threads=1; fi
    return 1
}

wait_for_jobs() {
    for job in "${started[@]}"; do wait "$job" || failed=1; done
    started=()
}

run_tests() {
    for plan in $plans; do
        tested "tests-$plan" tests/suite --ignored "gpu::plan::$plan::" &
        started+=($!)
    done
    if [ -z "${PLANS:-}" ]; then
        tested tests-rules tests/suite --ignored gpu --skip gpu::plan:: &
        started+=($!)
    fi
    wait_for_jobs
    # These measure time and memory, so they have the GPU to themselves.
    if [ -z "${PLANS:-}" ]; then
        tested tests-runtime tests/runtime --ignored gpu --skip memory_runs_out || failed=1
        tested tests-full-memory tests/runtime --ignored memory_runs_out || failed=1
    fi
}

run_python() {
    local files=(python/tests/test_*.py)
    if ! python3 -c 'import distributed' 2>/dev/null; then
        echo "python: Dask is missing, so its tests are left out"
        mapfile -t files < <(grep -LE '^(import|from) .*(dask|distributed)' "${files[@]}")
    fi
    logged python python3 -m pytest --quiet -m gpu "${files[@]}"
}

# start_sanitizer TOOL NAME ARGUMENT...: starts some of the suite's tests under that tool, as a job.
start_sanitizer() {
    ANYSTRIDE_TEST_SCALE=0 logged "$1-$2" compute-sanitizer --tool "$1" --error-exitcode 9 tests/suite --ignored "${@:3}" &
    started+=($!)
}

run_memcheck() {
    for plan in $plans; do start_sanitizer memcheck "$plan" "gpu::plan::$plan::"; done
    for kind in $kinds; do start_sanitizer memcheck "$kind" "$kind::"; done
    wait_for_jobs
}

# Racecheck is slow, and loses track of launches from several threads. So it gets small cases, with their kernels
# compiled beforehand, and a process for each family, but for the one that is always large and those whose smallest
# cases their plan refuses. It also finds fault with cuBLASLt's kernels, which are not ours.
run_racecheck() (
    export ANYSTRIDE_TEST_SCALE=0 ANYSTRIDE_TEST_SMALLEST_OF=30
    families=$(for plan in $plans; do tests/suite --list "gpu::plan::$plan::"; done |
        sed -n 's/^gpu::plan::\([a-z_]*::[a-z_]*::\).*/\1/p' | grep -Ev '^(vendor|repack|usual|thirds::tall_tiny)|many_tiles|small_product' | uniq)
    # shellcheck disable=SC2046,SC2086
    logged racecheck-compile tests/suite --ignored $(printf 'gpu::plan::%s ' $families) || failed=1
    for family in $families; do
        start_sanitizer racecheck "$(sed 's/::$//; s/::/-/' <<<"$family")" "gpu::plan::$family" --test-threads=1
    done
    if [ -n "$kinds" ]; then start_sanitizer racecheck groups gpu_plans_all_clamp_bad_ends; fi
    wait_for_jobs
    exit "$failed"
)

run_host() {
    logged host-rust bench/host || failed=1
    logged host-python python3 python/benchmarks/host_cost.py || failed=1
    cat "$results"/host-{rust,python}.log
}

run_bench() {
    cat bench/gpu.jsonl bench/gpu-extra.jsonl >"$results/cases.jsonl"
    ./anystride bench "$results/cases.jsonl" --device cuda --json >"$results/ours.jsonl" &&
        python3 bench/peers.py "$results/cases.jsonl" >"$results/peers.jsonl" &&
        python3 bench/compare.py gpu "$results/ours.jsonl" "$results/peers.jsonl" | tee "$results/bench.log"
}

started=()
[ $# -gt 0 ] || set -- tests python memcheck racecheck host bench
for step; do
    case $step in
    tests) run_tests ;;
    python) run_python || failed=1 ;;
    memcheck) run_memcheck ;;
    racecheck) run_racecheck || failed=1 ;;
    host) run_host ;;
    bench) run_bench || failed=1 ;;
    *) echo "unknown step \`$step\`; the steps are tests, python, memcheck, racecheck, host and bench" >&2 && exit 2 ;;
    esac
done
exit "$failed"
