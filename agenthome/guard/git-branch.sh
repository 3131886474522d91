# `git branch` and `git worktree` in the wrapper, for the changes that trigger no hook.

run_branch() {
    action= from= to= skip=
    for word; do
        case ${skip:+skip}:$word in
        skip:*) skip= ;;
        :--sort | :--format | :--points-at) skip=1 ;;
        :-u | :--set-upstream-to) action=configure skip=1 ;;
        :-u* | :--set-upstream-to=* | :--unset-upstream | :--edit-description) action=configure ;;
        :--mov*) action=rename ;;
        :--cop*) action=copy ;;
        :--*) ;;
        :-*[mM]*) action=rename ;;
        :-*[cC]*) action=copy ;;
        :-*) ;;
        *) from=$to to=$word ;;
        esac
    done
    case $action in
    '') hand_over branch "$@" ;;
    configure)
        require_own_branch "${to:-$(real_git branch --show-current)}" "change the settings of"
        hand_over branch "$@"
        ;;
    rename)
        require_own_branch "${from:-$(real_git branch --show-current)}" rename
        [ "$ref" != "refs/heads/$branch" ] || refuse "rename its own branch" "Make a side branch."
        ;;
    esac
    require_own_branch "$to" overwrite
    real_git branch "$@" && remember branch "$ref" "$(first_commit_of "$ref")"
    exit
}

# Passes for a new name that is not protected. Leaves the branch's full name in `ref`.
require_own_branch() {
    spell_ref "refs/heads/$1"
    ! branch_exists "$ref" || is_own_branch "$ref" ||
        refuse "$2 ${ref#refs/heads/}, which it did not make" "Leave that branch to your lead."
    ! is_protected "$ref" || refuse "$2 ${ref#refs/heads/}" "Leave that branch to your lead."
}

run_worktree() {
    case $1 in
    add) add_worktree "$@" ;;
    move | remove) require_own_worktree "$@" ;;
    esac
    hand_over worktree "$@"
}

# Git does not record who added a worktree, so leave a mark in the new one's git dir.
add_worktree() {
    before=$(printf '%s/\n' "$common"/worktrees/*)
    (export AGENTHOME_ADDING_WORKTREE=1 && hand_over worktree "$@")
    status=$?
    for entry in "$common"/worktrees/*; do
        case $before in *"$entry/"*) continue ;; esac
        case ${entry##*/} in agenthome-* | '*') ;; *) : >"$entry/added-by-$slot" ;; esac
    done
    exit "$status"
}

worktrees_ending_in() {
    real_git worktree list --porcelain | while read -r key path; do
        case $key:$path in worktree:*/"$1") printf '%s\n' "$path" ;; esac
    done
}

require_own_worktree() {
    verb=$1
    shift
    for folder; do
        case $folder in -*) ;; *) break ;; esac
    done
    # Git also takes the end of a worktree's path for the whole of it.
    real_git -C "$folder" rev-parse 2>/dev/null || folder=$(worktrees_ending_in "$folder")
    [ -n "$folder" ] || return 0
    paths=$(real_git -C "$folder" rev-parse --absolute-git-dir --show-toplevel 2>/dev/null) || return 0
    assign_lines "$paths" its_git_dir top
    [ ! -e "$its_git_dir/added-by-$slot" ] || return 0
    case $top in "$AGENTHOME_HOME"/*) return 0 ;; esac
    refuse "$verb $top, a worktree that it did not add" "Leave it to your lead."
}
