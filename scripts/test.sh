#!/usr/bin/env bash
# Runs all tests: Rust, Python, C and the examples. It needs Rust, a C compiler and Python 3.11 or later, and installs
# the rest. The tests that need a GPU run only where there is one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh

cargo test --workspace --locked --no-fail-fast
# PyTorch's builds for CUDA 12 bring an older NVRTC.
pip_install --upgrade --target .venv/cuda12 'nvidia-cuda-nvrtc-cu12==12.8.*'
ANYSTRIDE_NVRTC=$PWD/.venv/cuda12/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 cargo test --workspace --locked --test kernels wgmma
if [ -n "$driver" ]; then
    # One test fills the GPU's memory, so it runs alone.
    cargo test --workspace --locked --no-fail-fast --tests -- --ignored gpu --skip memory_runs_out
    cargo test --workspace --locked --tests -- --ignored memory_runs_out
fi
# The array libraries take minutes to install, and these two leave a core free.
install_test_packages &
scripts/test-c.sh
scripts/test-examples.sh
wait $!
scripts/test-python.sh
