# Sourced by every git hook in an agent's worktree, and wherever else in the repo a worker runs git.
# It guards what is not the agent's, then runs the project's own hook of the same name.
#
# One git command can run thousands of hooks. So this file starts no process unless it has to, and
# loads a check only when that check is needed.

hook=${agenthome_backup_for:-${0##*/}}
guard=${agenthome_guard:-${0%/*/*}}
common=${guard%/*/*}
git_dir= cache= is_wrapper= target=

real_git() {
    git "$@"
}

# Git's config depends on these variables as well as on files. settings-cache.sh explains the cache.
case $GIT_DIR in /*/worktrees/agenthome-*)
    git_dir=$GIT_DIR
    cache=$guard/cache/${git_dir##*/}${GIT_CONFIG_PARAMETERS:+-agent}
    variables="$git_dir:$GIT_COMMON_DIR:$GIT_EXEC_PATH:$HOME:$XDG_CONFIG_HOME:$GIT_CONFIG"
    variables="$variables:$GIT_CONFIG_GLOBAL:$GIT_CONFIG_SYSTEM:$GIT_CONFIG_NOSYSTEM:$GIT_CONFIG_PARAMETERS"
    [ -z "$GIT_CONFIG_COUNT" ] || load numbered-settings.sh
    ;;
esac
# A cache that is out of date or damaged does not reach its last line, which sets `has_settings`.
has_settings=
[ ! -r "$cache" ] || command . "$cache" 2>/dev/null
case $has_settings in
1) ;;
uncached) load settings.sh && read_settings ;;
*) load settings-cache.sh ;;
esac
: "${project_hooks:=$common/hooks}" "${target:=$main}"

# Husky's hooks are in an ignored folder, which a new worktree lacks. Use the main checkout's
# instead.
case $project_hooks in
/*) ;;
*) [ -d "$project_hooks" ] || project_hooks=${checkout:-.}/$project_hooks ;;
esac

has_project_hook() {
    [ -z "$agenthome_backup_for" ] && [ -f "$project_hooks/$hook" ] && [ -x "$project_hooks/$hook" ]
}

run_project_hook() {
    has_project_hook || return 0
    # A hook manager may reinstall itself from its hook, so it needs the wrapper too.
    case $guard in *:*) ;; *) PATH=$guard/bin:$PATH ;; esac
    [ -z "$AGENTHOME_GIT" ] || AGENTHOME_GIT=hook
    "$project_hooks/$hook" "$@"
}

# `read` is quicker than starting `cat` for a line or two, and much slower for many.
read_input() {
    input=
    for _ in 1 2 3; do
        read -r line || return 0
        input=${input:+$input$newline}$line
    done
    input=$(printf '%s\n' "$input" && cat)
}

is_one_unguarded_ref() {
    case $input in
    *"$newline"*) return 1 ;;
    *" refs/remotes/"* | *" refs/tags/"* | *" AUTO_MERGE" | *" CHERRY_PICK_HEAD" | *" REBASE_HEAD") ;;
    *) return 1 ;;
    esac
}

# Git runs a commit's hooks beside the files that it commits, which need not be its git dir's.
check_checkout() {
    [ -n "$worker" ] || return 0
    [ "$git_dir" -ef "$common/worktrees/$slot" ] && [ ! . -ef "$checkout" ] && return
    load common.sh
    is_others_checkout || [ . -ef "$checkout" ] && refuse_others_checkout commit
}

replay() {
    [ -z "$input" ] || printf '%s\n' "$input" 2>/dev/null # A hook need not read it.
}

if [ -n "$agenthome_backup_for" ]; then
    # Git 2.54 and later also call us from config, which works when the hook files do not.
    case $hooks_in_force in
    /dev/null) exit 0 ;;
    */agenthome/guard/hooks)
        [ -x "$guard/hooks/$hook" ] && { read -r _ && read -r line; } <"$guard/hooks/$hook" &&
            case $line in *"/hook.sh"*) exit 0 ;; esac
        ;;
    esac
else
    for ours in "$guard"/hooks/*.old; do
        [ ! -f "$ours" ] || load hook-put-back.sh
    done
fi

# With no name, this is a worktree that an agent is adding, and not the agent's own.
case ${name:+$hook}:$1 in
reference-transaction:prepared)
    read_input
    is_one_unguarded_ref || { load hook-refs.sh && for_each_update check_update; }
    ! has_project_hook || replay | run_project_hook "$@"
    ;;
reference-transaction:committed)
    read_input
    case $input in *" 0000000000"*" refs/heads/"*)
        load hook-refs.sh
        for_each_update forget_if_deleted
        ;;
    esac
    ! has_project_hook || replay | run_project_hook "$@"
    ;;
pre-push:*)
    load hook-refs.sh
    input=$(cat)
    replay | check_push "$1" || exit
    replay | run_project_hook "$@"
    ;;
pre-rebase:*)
    load hook-refs.sh
    (check_rebase "$@") || { undo_autostash; exit 1; }
    run_project_hook "$@"
    ;;
post-checkout:*)
    load hook-refs.sh
    check_head "$@" && run_project_hook "$@"
    ;;
pre-commit:*)
    check_checkout
    load hook-commit.sh
    run_project_hook "$@" && check_dependency_links && check_lease # The project's hook may stage more.
    ;;
prepare-commit-msg:*) # `--no-verify` does not skip this one.
    check_checkout
    run_project_hook "$@" || exit
    while read -r line; do
        case $line in Signed-off-by:*) load hook-sign-off.sh && add_authors_sign_off "$1"; break ;; esac
    done <"$1"
    ;;
*) run_project_hook "$@" ;;
esac
