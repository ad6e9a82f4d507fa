# shellcheck shell=bash
# Completion for the monitor-* tools, which list their own candidates.

_agent_monitor() {
  local words lines line=${COMP_LINE:0:COMP_POINT}
  # Not COMP_WORDS, in which Readline has also split the words at @, = and :.
  # shellcheck disable=SC2162  # A backslash is to escape a blank, as on the command line.
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  mapfile -t lines < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)

  COMPREPLY=()
  case ${lines[0]-} in
  files) compopt -o default ;;
  directories) compopt -o dirnames ;;
  words)
    # Readline replaces only $2, the end of the word.
    local candidate kept=${words[-1]%"$2"}
    for candidate in "${lines[@]:1}"; do
      candidate=${candidate%%$'\t'*}
      COMPREPLY+=("${candidate#"$kept"}")
    done
    ;;
  esac
}

complete -F _agent_monitor \
  monitor-{approve,grep,ls,mark,mcp,open,queue,rm,send,setup,start,stop,tail,usage,wait,watch}
