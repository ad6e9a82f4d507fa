# Completion for the monitor-* tools, which list their own candidates.

function __agent_monitor_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' $HOME/ -- $words[1])
    set -l lines ($program --complete $words[2..] "$word" 2>/dev/null)
    set -l option (string match --regex -- '^--[^=]+=' "$word")
    set -l path (string replace -- "$option" '' "$word")
    switch "$lines[1]"
        case files
            string join \n -- "$option"(__fish_complete_path "$path")
        case directories
            string join \n -- "$option"(__fish_complete_directories "$path")
        case words
            string join \n -- $lines[2..]
    end
end

for tool in monitor-{approve,grep,ls,mark,mcp,open,queue,rm,send,setup,start,stop,tail,usage,wait,watch}
    # Each tool's link loads this file again.
    complete --command $tool --erase
    complete --command $tool --no-files --arguments '(__agent_monitor_complete)'
end
