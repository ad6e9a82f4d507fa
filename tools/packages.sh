# shellcheck shell=bash
# The toolchain and the Debian packages that the build needs, and how scripts install packages.

# shellcheck disable=SC2034  # Used by the scripts that source this file.
build_packages=(
  ninja-build pkg-config
  libboost1.81-dev libcli11-dev libfmt-dev libgumbo-dev libre2-dev libsimdjson-dev
  libsqlite3-dev libtomlplusplus-dev libutf8proc-dev libxxhash-dev libzstd-dev zlib1g-dev
)
# shellcheck disable=SC2034
sanitizer_packages=(clang-22 libclang-rt-22-dev lld-22 llvm-22)

# require_version NAME MINIMUM REMEDY COMMAND...: exit unless COMMAND prints MINIMUM or newer.
require_version() {
  local name=$1 minimum=$2 remedy=$3 version
  shift 3
  version=$("$@" 2>/dev/null | grep -Eom1 '[0-9]+(\.[0-9]+)*' | head -n1) || true
  if [[ -n $version ]] && printf '%s\n' "$minimum" "$version" | sort --check=quiet --version-sort; then
    return
  fi
  echo "agent-monitor needs $name $minimum or newer, and $1 is ${version:-not installed}. $remedy" >&2
  exit 1
}

# Debian 12's g++ and cmake are too old, so they are checked before any package is installed.
require_toolchain() {
  if [[ -z ${CXX-} ]] && command -v g++-16 >/dev/null; then
    export CXX=g++-16
  fi
  require_version GCC 16 "Install g++-16, or set CXX to its path." "${CXX:-c++}" -dumpversion
  require_version CMake 4.4 "Install it from cmake.org, or the package cmake from conda-forge." \
    cmake --version
}

require_node() {
  require_version Node.js 26 "Install it from nodejs.org, or the package nodejs from conda-forge." \
    node --version
}

# install_packages PACKAGE...: install those that are missing. Without apt, only name them.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt here. If a step fails, install your system's equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}
