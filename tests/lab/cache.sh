# shellcheck shell=bash
# Where downloaded programs live. They take 2.5 GB, so all checkouts share them.

cache=${MONITOR_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/agent-monitor-lab}

# npm_install SOURCE NAME [COMMAND...]: install SOURCE's locked packages in $cache/NAME, then run
# COMMAND there. Does nothing if that has succeeded before with the same lock file.
npm_install() (
  lock=$1/package-lock.json
  target=$cache/$2
  cmp -s "$lock" "$target/installed" && return
  mkdir -p "$target"
  rm -f "$target/installed"
  cp "$1/package.json" "$lock" "$target"
  cd "$target" || return
  # `npm ci` would refuse a lock file that lacks other platforms' optional packages. An install
  # script that `allowScripts` in package.json does not name is an error.
  npm install --engine-strict --strict-allow-scripts --no-audit --no-fund --loglevel=error
  "${@:3}"
  cp "$lock" installed
)
