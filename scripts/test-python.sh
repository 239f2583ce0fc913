#!/usr/bin/env bash
# Usage: scripts/test-python.sh [PYTEST ARGUMENTS]
# Builds the wheel without optimisation, installs it into .venv with PyTorch, JAX and Dask, and tests it.
# The GPU tests also use CuPy and JAX's CUDA plugin, which it does not install.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/venv.sh

install_test_packages
wheels=$(mktemp -d)
trap 'rm -r "$wheels"' EXIT
maturin build --profile dev --locked --quiet --out "$wheels"
pip_install --force-reinstall --no-deps "$wheels"/*.whl
pytest --quiet "$@"
