# The `git` on an agent's PATH. It does the three things that hooks cannot, then runs the real git.
#
# It takes a checkpoint before a command that can discard work.
# It hides our hooks folder, so that hook managers install where they would in a plain worktree.
# For a worker, it checks the changes that hooks see too late or not at all: to config, remotes, the
# stash, branch names, worktrees, and the files of someone else's checkout.

guard=${agenthome_guard:-${0%/*/*}}
git_dir= is_wrapper=1

# Take this folder off PATH, so that neither we nor another wrapper can call this one again. The
# `git` in the home goes too: it is there to refuse if this one is lost.
rest=$PATH: PATH=
while [ -n "$rest" ]; do
    case ${rest%%:*} in
    */.agenthome/agenthome/guard/bin) ;;
    *) [ "${rest%%:*}/git" -ef "$0" ] || PATH=${PATH:+$PATH:}${rest%%:*} ;;
    esac
    rest=${rest#*:}
done
[ "$AGENTHOME_GIT" != 1 ] || exec git "$@" # It is agenthome itself that runs git.

# Claude Code's sandbox and some tools drop the variable that names the agent and its guard.
case $GIT_CONFIG_PARAMETERS in
*"$AGENTHOME_GIT_PARAMETERS"*) ;;
*) [ -n "$AGENTHOME_GIT" ] ||
    export GIT_CONFIG_PARAMETERS="$AGENTHOME_GIT_PARAMETERS${GIT_CONFIG_PARAMETERS:+ $GIT_CONFIG_PARAMETERS}" ;;
esac

# Git's own options, such as `-C DIR`, go into numbered variables. `options` names those.
options= count=0
keep_option() {
    count=$((count + 1))
    eval "option$count=\$1"
    options="$options \"\$option$count\""
}
while [ $# -gt 1 ]; do
    case $1 in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source)
        keep_option "$1" && shift
        ;;
    -*) ;;
    *) break ;;
    esac
    keep_option "$1" && shift
done

real_git() {
    eval "git $options \"\$@\""
}

hand_over() {
    eval "exec git $options \"\$@\""
}

# A worker's `git config --global` writes a file of its own, which includes the lead's. A test that
# has set another HOME for itself is left alone.
own_global=
[ "$HOME:$GIT_CONFIG_GLOBAL" != "$AGENTHOME_LEAD_CONFIG" ] || own_global=$AGENTHOME_OWN_CONFIG

create_own_global() {
    [ -n "$own_global" ] || return 0
    [ -f "$own_global" ] ||
        for file in "${GIT_CONFIG_GLOBAL:-${XDG_CONFIG_HOME:-$HOME/.config}/git/config}" \
            "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}"; do
            git config --file "$own_global" --add include.path "$file" || exit
        done
    export GIT_CONFIG_GLOBAL="$own_global"
}
[ ! -f "$own_global" ] || create_own_global

# Runs a command that may write that file. Git in the agent's worktree includes a copy, so that
# agenthome's own git sees the same filters and ignore rules as the agent.
hand_over_and_copy_global() {
    real_git "$@" || exit
    copy=${own_global%-config}-copy
    [ ! -f "$own_global" ] ||
        { cp "$own_global" "$copy.new" && git config --file "$copy.new" --remove-section include &&
            mv "$copy.new" "$copy"; }
    exit
}

# Git skips a hook that is missing or not executable, and takes an empty one for a pass. One that is
# cut off after its second line fails by itself.
for hook in reference-transaction pre-commit prepare-commit-msg pre-push pre-rebase post-checkout; do
    [ -x "$guard/hooks/$hook" ] && { read -r _ && read -r _; } <"$guard/hooks/$hook" ||
        refuse_as_damaged "hooks/$hook"
done

case $1 in
'' | -* | blame | cat-file | check-* | clone | describe | diff | diff-* | fetch | for-each-ref | grep | \
    init | log | ls-* | merge-base | rev-list | show | show-ref | status | var | version)
    hand_over "$@"
    ;;
push) case "$*" in *" --mi"*) ;; *) hand_over "$@" ;; esac ;;
rev-parse) case "$*" in *" hooks"*) ;; *) hand_over "$@" ;; esac ;;
lfs | maintenance) case $2 in install | uninstall | register | start) create_own_global ;; esac ;;
esac

# Whether git will find the worker's own git dir, as far as that can be told without asking git.
is_at_top_of_worktree() {
    [ -z "$options$GIT_DIR$GIT_WORK_TREE" ] && [ . -ef "$AGENTHOME_WORKTREE" ] && [ -f .git ] &&
        read -r _ pointer <.git && [ "$pointer" -ef "${AGENTHOME_OWN_CONFIG%/*}" ]
}

is_plain_commit() {
    case $1:$* in commit:*--am*) return 1 ;; add:* | commit:*) ;; *) return 1 ;; esac
}

# `core.worktree` could still point git at other files. For a commit, the hooks see that in time.
[ "$1" = commit ] && is_plain_commit "$@" && is_at_top_of_worktree && hand_over "$@"

changes_checkout() {
    case $1:$2 in
    add:-n* | clean:-n* | *:--dry-run | apply:--check | apply:--stat) return 1 ;;
    esac
    case $1 in
    add | am | apply | checkout | checkout-index | cherry-pick | clean | commit | merge | mv | pull | \
        read-tree | rebase | reset | restore | revert | rm | stage | switch | update-index) ;;
    bisect | sparse-checkout | stash | submodule)
        case $1:$2 in *:list | *:log | *:show | *:status | *:summary | submodule:) return 1 ;; esac
        ;;
    symbolic-ref) case "$*" in *" HEAD refs/"*) ;; *) return 1 ;; esac ;;
    *) return 1 ;;
    esac
}

# Sets each variable that is named after $1 to the next line of $1. For a here-document, bash 3.2
# needs a temporary file, and it goes on without the text if it cannot write one.
assign_lines() {
    lines=$1$newline
    shift
    for variable; do
        line=${lines%%"$newline"*} lines=${lines#*"$newline"}
        eval "$variable=\$line"
    done
}

# Whether git acts on the worker's own worktree, through that worktree's own git dir.
is_at_home() {
    paths=$(real_git rev-parse --absolute-git-dir --show-toplevel 2>/dev/null) || return
    assign_lines "$paths" git_dir top
    [ "$git_dir" -ef "${AGENTHOME_OWN_CONFIG%/*}" ] && [ "$top" -ef "$AGENTHOME_WORKTREE" ]
}

is_plain_commit "$@" || { load git-checkpoint.sh && checkpoint_before "$@"; }

# Most commands are a commit or the like in the agent's own worktree. They need no settings.
if [ "$1" != stash ] && changes_checkout "$@" && is_at_home; then
    hand_over "$@"
fi
git_dir= top=

load settings.sh
load common.sh
load git-branch.sh
load git-config.sh
load git-stash.sh

# probe.py asks for this, and takes the answer as proof that this shell can read the scripts.
[ "$1" != agenthome-probe ] || { echo answered; exit; }

is_watched() {
    case $1 in branch | config | reflog | remote | stash | worktree) ;; *) changes_checkout "$1" ;; esac
}

read_settings
if [ -n "$name" ]; then
    paths=$(real_git rev-parse --path-format=absolute --git-dir --git-common-dir --show-toplevel 2>/dev/null)
    assign_lines "$paths" git_dir common top
fi

if [ -n "$worker" ] && ! is_watched "$1" && alias=$(real_git config "alias.$1" 2>/dev/null) &&
    is_watched "${alias%% *}"; then
    case $alias in
    *[\"\'\\]*) changes_checkout "${alias%% *}" && is_others_checkout && refuse_others_checkout "run git $1" ;;
    *) shift && set -f && set -- $alias "$@" ;;
    esac
fi

case $1:${name:+$2} in
config:*) shift && run_config "$@" ;;
rev-parse:?*) hand_over -c "core.hooksPath=${project_hooks:-$common/hooks}" "$@" ;;
lfs:install | lfs:update | lfs:uninstall)
    hand_over_and_copy_global -c "core.hooksPath=${project_hooks:-$common/hooks}" "$@"
    ;;
esac

[ -n "$worker" ] || hand_over "$@"
if changes_checkout "$@"; then
    # With `--work-tree`, git can act on the main checkout's files from any git dir.
    is_others_checkout || [ "$top" -ef "$checkout" ] && refuse_others_checkout "run git $1"
fi
case $1:$2 in
branch:*) shift && run_branch "$@" ;;
# Git does not show the pre-push hook which branches a mirror would delete.
push:*) refuse "push with --mirror" "Push your own branch: git push -u origin $branch" ;;
remote:*) shift && run_remote "$@" ;;
stash:*) shift && run_stash "$@" ;;
worktree:*) shift && run_worktree "$@" ;;
reflog:delete | reflog:drop | reflog:expire)
    case "$* " in *stash* | *" --all "*)
        list_stash | grep -q '^other' &&
            refuse "edit the stash's log, which holds others' entries" "Name the refs that you mean."
        ;;
    esac
    ;;
esac
hand_over "$@"
