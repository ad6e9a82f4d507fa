#!/usr/bin/env bash
# tests/run.sh [--preset asan|tsan] [PYTEST_ARGUMENT...]: install what is missing, build, and run
# every test. Under a sanitizer that means those that can run there, or that involve threads.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."
# shellcheck source=tools/packages.sh
source tools/packages.sh

preset=dev
if [[ ${1-} == --preset ]]; then
  preset=${2-}
  shift "$(($# > 1 ? 2 : 1))"
fi
case $preset in
dev) build=build marks="" ;;
asan) build=build/asan marks="not optimised" ;;
tsan) build=build/tsan marks="threaded and not optimised" ;;
*) echo "tests/run.sh: the presets are dev, asan and tsan" >&2 && exit 2 ;;
esac

test_packages=(
  catch2 python3-pytest python3-pytest-xdist
  bash-completion dpkg-dev faketime file fish fzf git iproute2 jq mandoc procps sqlite3 strace tmux zsh zstd
)
[[ $preset == dev ]] || test_packages+=("${sanitizer_packages[@]}")

require_toolchain
require_node
install_packages "${build_packages[@]}" "${test_packages[@]}"
tests/lab/install-sshd
tests/lab/install-agents
tests/bench/install-peers
tests/mcp/install-client

cmake --preset "$preset"
cmake --build "$build"
ctest --test-dir "$build" --output-on-failure --no-tests=error
# Debian's pytest belongs to Debian's Python, which may not be the first on PATH.
MONITOR_BIN=$PWD/$build/bin /usr/bin/python3 -m pytest -c tests/pytest.ini -m "$marks" \
  --numprocesses=auto --maxprocesses=4 "$@"
