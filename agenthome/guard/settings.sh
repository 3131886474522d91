# Reading the guard's settings from git's config. The caller defines `real_git`.

settings='name branch main target bases slot checkout allow_lists worker own_config
    hooks_in_force project_hooks ignore_case'

# `worker` is set only for a process with a worker's environment. The agent is then that worker,
# wherever it runs. For anyone else, the agent is the one whose worktree git runs in.
read_settings() {
    for setting in $settings; do eval "$setting="; done
    allow_lists=unknown # Unless the settings say that it has none, the agent may have some.
    rows=$(real_git config --get-regexp '^(core\.(hookspath|ignorecase)$|agenthome\.)' 2>/dev/null)$newline
    while [ -n "$rows" ]; do
        row=${rows%%"$newline"*} rows=${rows#*"$newline"}
        key=${row%% *}
        value=${row#"$key"}
        value=${value# }
        case $key in
        core.hookspath)
            hooks_in_force=$value
            is_our_hooks_folder "$value" || project_hooks=${value:-/dev/null} # Empty means none.
            ;;
        core.ignorecase) case $value in false | no | off | 0) ignore_case= ;; *) ignore_case=1 ;; esac ;;
        agenthome.name) name=$value ;;
        agenthome.branch) branch=$value ;;
        agenthome.main) main=$value ;;
        agenthome.target) target=$value ;;
        agenthome.bases) bases=$value ;;
        agenthome.slot) slot=$value ;;
        agenthome.checkout) checkout=$value ;;
        agenthome.allowlists) allow_lists=$value ;;
        agenthome.worker) worker=$value ;;
        agenthome.ownconfig) own_config=$value ;;
        esac
    done
    case $project_hooks in
    '~'* | '%('*) project_hooks=$(real_git -c "a.path=$project_hooks" config --path a.path) ;;
    esac
}

is_our_hooks_folder() {
    case $1 in */agenthome/guard/hooks) ;; *) return 1 ;; esac
}
