# The `git` on an agent's PATH. It does the two things that hooks cannot, then runs the real git.
#
# It hides our hooks folder, so that hook managers install where they would in a plain worktree.
# For a worker, it covers what git tells no hook of in time: config, the stash, and the files of
# someone else's checkout.

guard=${agenthome_guard:-${0%/*/*}}
git_dir=

# Take this folder off PATH, so that neither we nor another wrapper can call this one again.
rest=$PATH: PATH=
while [ -n "$rest" ]; do
    [ "${rest%%:*}/git" -ef "$0" ] || PATH=${PATH:+$PATH:}${rest%%:*}
    rest=${rest#*:}
done
[ "$AGENTHOME_GIT" != 1 ] || exec git "$@" # It is agenthome itself that runs git.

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

case $1 in
'' | -* | blame | cat-file | check-* | clone | describe | diff | diff-* | fetch | for-each-ref | grep | \
    init | log | ls-* | merge-base | push | rev-list | show | show-ref | status | var | version)
    hand_over "$@"
    ;;
rev-parse) case "$*" in *" hooks"*) ;; *) hand_over "$@" ;; esac ;;
lfs | maintenance) create_own_global ;;
esac

. "$guard/common.sh"
. "$guard/git-config.sh"
. "$guard/git-stash.sh"

# Renaming removes the old name, and the capital flags overwrite the new one.
run_branch() {
    flag= from= to=
    for word; do
        case $word in
        -[mMcC] | --move | --copy) flag=$word ;;
        -*) ;;
        *) from=$to to=$word ;;
        esac
    done
    [ -n "$flag" ] && [ -n "$to" ] || hand_over branch "$@"
    spell_ref "refs/heads/$to"
    to=$ref
    spell_ref "refs/heads/${from:-$(real_git branch --show-current)}"
    case $flag in -[mM] | --move)
        [ "$ref" != "refs/heads/$branch" ] && is_own_branch "$ref" || ! branch_exists "$ref" ||
            refuse "rename ${ref#refs/heads/}" "You can rename only the side branches that you made."
        ;;
    esac
    ! branch_exists "$to" || is_own_branch "$to" ||
        refuse "overwrite ${to#refs/heads/}, which it did not make" "Use another name."
    real_git branch "$@" && remember branch "$to" "$(first_commit_of "$to")"
    exit
}

changes_checkout() {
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

is_watched() {
    case $1 in branch | config | reflog | remote | stash) ;; *) changes_checkout "$1" ;; esac
}

read_settings
if [ -n "$name" ]; then
    { read -r git_dir && read -r common; } <<END
$(real_git rev-parse --path-format=absolute --git-dir --git-common-dir)
END
fi

if [ -n "$worker" ] && ! is_watched "$1" && alias=$(real_git config "alias.$1" 2>/dev/null) &&
    is_watched "${alias%% *}"; then
    case $alias in
    *[\"\'\\]*) changes_checkout "${alias%% *}" && is_astray && refuse_astray "run git $1" ;;
    *) shift && set -f && set -- $alias "$@" ;;
    esac
fi

case $1:${name:+$2} in
config:*) shift && run_config "$@" ;;
rev-parse:?* | lfs:install | lfs:update | lfs:uninstall)
    hand_over -c "core.hooksPath=${project_hooks:-$common/hooks}" "$@"
    ;;
esac

[ -n "$worker" ] || hand_over "$@"
changes_checkout "$@" && is_astray && refuse_astray "run git $1"
case $1:$2 in
branch:*) shift && run_branch "$@" ;;
remote:*) shift && run_remote "$@" ;;
stash:*) shift && run_stash "$@" ;;
reflog:delete | reflog:drop | reflog:expire)
    case "$* " in *stash* | *" --all "*)
        list_stash | grep -q '^other' &&
            refuse "edit the stash's log, which holds others' entries" "Name the refs that you mean."
        ;;
    esac
    ;;
esac
hand_over "$@"
