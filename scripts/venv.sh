# shellcheck shell=bash
# Sourced from the repository's root. Activates .venv, after giving it NVRTC, which the tests compile kernels with,
# and the linters. Where there is a GPU it also gets cuBLASLt, and both are of the driver's CUDA version.

driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | grep -Eom1 '^[0-9]+' || true)
packages=(ruff mypy 'clang-format>=23,<24' numpy)
if [ -z "$driver" ]; then
    packages+=('nvidia-cuda-nvrtc>=13,<14')
elif [ "$driver" -ge 580 ]; then
    packages+=('nvidia-cuda-nvrtc>=13,<14' 'nvidia-cublas>=13,<14')
else
    packages+=(nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12)
fi

pip_install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
install_test_packages() { pip_install 'pip>=25.1' && pip_install --group test; }

if [ "$(cat .venv/installed 2>/dev/null)" != "${packages[*]}" ]; then
    python3 -m venv .venv
    pip_install "${packages[@]}"
    echo "${packages[*]}" >.venv/installed
fi
export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
