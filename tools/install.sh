#!/usr/bin/env bash
# Builds and installs agent-monitor, then shows a first listing. It changes no agent's settings.
set -euo pipefail
checkout=$(realpath "$(dirname "$(realpath "$0")")/..")
# shellcheck source=tools/packages.sh
source "$checkout/tools/packages.sh"

usage="usage: tools/install.sh [--prefix DIR]    (by default ~/.local)"

usage_error() {
  echo "$usage" >&2
  exit 2
}

build_and_install() {
  # A separate directory leaves a developer's settings in build/ alone.
  local build=$checkout/build-install
  cmake -S "$checkout" -B "$build" -G Ninja -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$prefix"
  cmake --build "$build" --parallel "$(nproc)"
  cmake --install "$build"
}

show_samples() (
  home=$(mktemp -d)
  trap 'rm -rf "$home"' EXIT
  cp -R "$checkout"/tests/captures/{claude-code,codex,omp,pi}/home/. "$home"
  printf '\nYou have no agent sessions yet, so these are SAMPLES:\n\n'
  env -i HOME="$home" TERM="${TERM-}" LANG="${LANG-}" NO_COLOR="${NO_COLOR-}" \
    "$bin/monitor-ls" --all --table
)

show_first_listing() {
  local status=0
  "$bin/monitor-ls" --all -e >/dev/null || status=$?
  if ((status == 1)); then
    show_samples
  else
    printf '\nYour sessions of the last 24 hours (monitor-ls --all has the rest):\n\n'
    "$bin/monitor-ls" --table
  fi
}

prefix=$HOME/.local
while (($# > 0)); do
  case $1 in
  --prefix) prefix=${2-} && shift ;;
  --prefix=*) prefix=${1#*=} ;;
  -h | --help) echo "$usage" && exit ;;
  *) usage_error ;;
  esac
  [[ -n $prefix ]] || usage_error
  shift
done
prefix=$(realpath --canonicalize-missing --no-symlinks "$prefix")
bin=$prefix/bin

require_toolchain
install_packages "${build_packages[@]}"
build_and_install
# One unreadable journal does not undo the installation, and monitor-ls has named it.
show_first_listing || true

printf '\nInstalled in %s.\n' "$prefix"
if [[ :$PATH: != *:"$bin":* ]]; then
  echo "$bin is not on your PATH. To add it:  export PATH=\"$bin:\$PATH\""
fi
echo "Next, run monitor-setup: it adds the hooks that let monitor-approve answer your agents."
