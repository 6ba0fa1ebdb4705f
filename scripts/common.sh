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

# Installs what is missing, and builds into build/bin. The arguments are CMake
# options, which stay in force for later builds.
build_project() {
  local packages=(
    ccache clang-22 cmake flatbuffers-compiler libcli11-dev libcrcutil-dev
    libflatbuffers-dev libfmt-dev libgrpc++-dev libpcre2-dev libprotozero-dev
    libtomlplusplus-dev libutf8proc-dev libxxhash-dev libzstd-dev lld-22
    ninja-build nlohmann-json3-dev openmpi-bin pkgconf zlib1g-dev
    libcurl4-openssl-dev libssl-dev
  )
  local options=()
  if [[ -n ${MLIR_DIR-} ]]; then
    options+=("-DMLIR_DIR=$MLIR_DIR")
  else
    packages+=(liblld-22-dev libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools)
  fi
  install_packages "${packages[@]}"

  if [[ ! -f $build/build.ninja ]]; then
    options+=(
      --fresh -G Ninja -DCOGWAY_BUILD_TESTS=OFF
      "-DCMAKE_C_COMPILER=$(llvm_tool clang)"
      "-DCMAKE_CXX_COMPILER=$(llvm_tool clang++)"
      -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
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
# the machine has none, it takes those parts from NVIDIA's wheels.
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
    python -m pip install --quiet --no-deps --upgrade --target "$folder" "${wheels[@]}" >&2
    touch "$folder/complete"
  ) 9>"$folder.lock"
  CUDA_HOME=$folder/nvidia/cu13
}

# Sets `pyarrow` to a folder with Arrow's libraries and headers. Debian 12 has
# none, so they come from the wheel that requirements.txt names.
fetch_arrow() {
  local wheel
  wheel=$(grep '^pyarrow==' "$root/requirements.txt")
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/cogway-dev/${wheel/==/-}
  mkdir -p "${folder%/*}"
  (
    flock 9
    [[ ! -f $folder/complete ]] || exit 0
    install_packages python3-venv
    say "Installing Arrow into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --no-deps --no-compile --target "$folder/wheel" "$wheel" >&2
    touch "$folder/complete"
  ) 9>"$folder.lock"
  # shellcheck disable=SC2034 # The caller reads it.
  pyarrow=$folder/wheel/pyarrow
}

# Puts the tools of requirements.txt first on the path. They take gigabytes, so
# checkouts with the same requirements share one environment.
use_python() {
  local venv=${COGWAY_VENV-}
  if [[ -z $venv ]]; then
    install_packages python3-venv
    local key
    key=$({ python3 --version && cat "$root/requirements.txt"; } | sha256sum)
    venv=${XDG_CACHE_HOME:-$HOME/.cache}/cogway-dev/venv-${key:0:16}
    mkdir -p "${venv%/*}"
    (
      flock 9
      [[ ! -f $venv/complete ]] || exit 0
      say "Installing Python tools into $venv"
      python3 -m venv --clear "$venv"
      "$venv/bin/pip" install --quiet --no-compile -r "$root/requirements.txt" >&2
      touch "$venv/complete"
    ) 9>"$venv.lock"
  fi
  [[ -x $venv/bin/python ]] || die "$venv is not a Python virtual environment"
  PATH=$(cd "$venv/bin" && pwd):$PATH
}

# Builds the tests too, and puts their Python tools on the path.
build_tests() {
  install_packages libgmock-dev libgtest-dev libopenmpi-dev openssl qemu-user
  [[ $(uname -m) == aarch64 ]] || install_packages g++-aarch64-linux-gnu
  use_python
  use_cuda_toolkit
  pyarrow=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/pyarrow
  build_project -DCOGWAY_BUILD_TESTS=ON "-DCOGWAY_PYARROW=$pyarrow"
}
