# shellcheck shell=bash
# What the scripts share. Source it; do not run it.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$root/build

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# A script's help is the comment at its top.
case ${1-} in -h | --help)
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit
  ;;
esac

# Prints the name of an LLVM tool: Debian's versioned one if there is one.
llvm_tool() { command -v "$1-22" || printf '%s\n' "$1"; }

# Sets `scratch` to a new folder that lasts until the script exits.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt. Cogway needs its equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may be enough.
  "${apt[@]}" update >&2 || say "warning: some package lists are out of date"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
    die "cannot install ${missing[*]}. Debian 12 has them all; for other systems," \
      "see docs/development.md"
}

# Prints the packages under the given headings of cmake/packages.txt.
list_packages() {
  local heading
  for heading; do
    sed -n "/^# $heading\$/,/^\$/{/^[a-z]/p}" "$root/cmake/packages.txt"
  done
}

# Installs those that are missing of the packages that a build needs, and of the
# given ones.
install_build_packages() {
  local headings=(Tools Libraries) packages
  [[ -n ${MLIR_DIR-} ]] || headings+=(MLIR)
  mapfile -t packages < <(list_packages "${headings[@]}")
  install_packages "${packages[@]}" ccache openmpi-bin "$@"
}

# Installs what is missing, and builds into build/bin. The arguments are CMake
# options, which stay in force for later builds.
build_project() {
  install_build_packages
  local options=()
  [[ -z ${MLIR_DIR-} ]] || options+=("-DMLIR_DIR=$MLIR_DIR")
  if [[ ! -f $build/build.ninja ]]; then
    options+=(
      --fresh -G Ninja "-DCMAKE_UNITY_BUILD=${COGWAY_UNITY:-OFF}"
      "-DCMAKE_C_COMPILER=$(llvm_tool clang)"
      "-DCMAKE_CXX_COMPILER=$(llvm_tool clang++)"
    )
    if command -v ccache >/dev/null; then
      options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-DCMAKE_CXX_FLAGS=-Xclang -fno-pch-timestamp")
    fi
  fi
  options+=("$@")
  # Without this, ccache keeps no file that uses the precompiled header.
  export CCACHE_SLOPPINESS=pch_defines,time_macros
  if ((${#options[@]})); then
    cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}" >&2
  fi
  cmake --build "$build" >&2
}

# Sets CUDA_HOME to a CUDA 13 toolkit, whose headers and ptxas the tests use. If
# the machine has none, it takes those parts from NVIDIA's wheels, with
# `python`.
use_cuda_toolkit() {
  export CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
  if [[ -x $CUDA_HOME/bin/ptxas && -f $CUDA_HOME/include/cublasLt.h ]] &&
    [[ -f $CUDA_HOME/include/nccl.h || -f /usr/include/nccl.h ]] &&
    grep -qs '^#define CUDA_VERSION 13' "$CUDA_HOME/include/cuda.h"; then
    return
  fi
  local wheels=(
    nvidia-cublas==13.1.0.3 nvidia-cuda-cccl==13.0.85 nvidia-cuda-crt==13.0.88
    nvidia-cuda-nvcc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-nccl-cu13==2.28.9
  )
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/cogway-dev/cuda-13.0-nccl-2.28
  mkdir -p "${folder%/*}"
  (
    flock 9
    [[ ! -f $folder/complete ]] || exit 0
    say "Installing CUDA's headers and ptxas into $folder"
    "$python" -m pip install --quiet --no-deps --upgrade --target "$folder" "${wheels[@]}" >&2
    touch "$folder/complete"
  ) 9>"$folder.lock"
  CUDA_HOME=$folder/nvidia/cu13
}

# Sets `venv` to the Python environment called NAME. If it is new, it installs
# the further arguments there. Checkouts with the same requirements share it.
make_venv() {
  venv=${COGWAY_VENV-}
  if [[ -z $venv ]]; then
    install_packages python3-venv
    local key
    key=$({ python3 --version && cat "$root/requirements.txt"; } | sha256sum)
    venv=${XDG_CACHE_HOME:-$HOME/.cache}/cogway-dev/$1-${key:0:16}
    mkdir -p "${venv%/*}"
    (
      flock 9
      [[ ! -f $venv/complete ]] || exit 0
      say "Installing Python tools into $venv"
      python3 -m venv --clear "$venv"
      "$venv/bin/pip" install --quiet --no-compile "${@:2}" >&2
      touch "$venv/complete"
    ) 9>"$venv.lock"
  fi
  [[ -x $venv/bin/python ]] || die "$venv is not a Python virtual environment"
  venv=$(cd "$venv" && pwd)
}

# Puts the tools of requirements.txt first on the path. They take gigabytes.
use_python() {
  make_venv venv --requirement "$root/requirements.txt"
  PATH=$venv/bin:$PATH
  # They are compiled at their first import. Without a cache, each takes as long.
  unset PYTHONDONTWRITEBYTECODE
}

# Sets `python` to an interpreter with the few of them that a build uses, and
# `pyarrow` to a folder with Arrow's libraries and headers: Debian 12 has none.
use_build_tools() {
  make_venv build --constraint "$root/requirements.txt" \
    auditwheel nanobind patchelf pyarrow scikit-build-core
  python=$venv/bin/python
  pyarrow=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/pyarrow
}

# Builds the reader of Parquet and the Python package too, into build/python.
build_with_python() {
  install_build_packages python3-dev
  use_build_tools
  build_project -DCOGWAY_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python" -Unanobind_DIR \
    "-DCOGWAY_PYARROW=$pyarrow" "$@"
}

# Builds the tests too, and puts their Python tools on the path.
build_tests() {
  local packages=(libgmock-dev libgtest-dev libopenmpi-dev openssl python3-dev python3-venv qemu-user)
  [[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu)
  install_build_packages "${packages[@]}"
  # Their installation mostly waits, so it goes on beside the build.
  use_python &
  local installer=$!
  use_build_tools
  use_cuda_toolkit
  build_with_python -DCOGWAY_BUILD_TESTS=ON
  wait "$installer"
  use_python
}
