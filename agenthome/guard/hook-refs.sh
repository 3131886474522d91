# The hooks' checks on branches, HEAD, the stash and pushes. A check that fails ends the shell.

load common.sh

# `sync` merges or rebases, as the project's `land.strategy` requires.
catch_up="To catch up with $target, run: agenthome sync $name"

git_without_hooks() {
    git -c core.hooksPath=/dev/null "$@"
}

is_base() {
    [ "$1" != "refs/heads/$branch" ] || return 1
    case " $bases " in *" ${1#refs/heads/} "*) ;; *) return 1 ;; esac
}

is_zero() {
    case $1 in *[!0]*) return 1 ;; esac
}

# gc packs a ref by writing the value it has, then deleting the loose copy. A real deletion can look
# the same, but holds the lock on packed-refs.
is_packing() {
    if is_zero "$new"; then
        packed=$(readlink "$common/packed-refs") || packed=$common/packed-refs
        [ ! -e "$packed.lock" ] && grep -Fqxs -e "$old $ref" "$packed"
    else
        [ "$new" = "$(git rev-parse --quiet --verify "$ref")" ]
    fi
}

refuse_checkout() {
    set -- "${1#refs/heads/}"
    [ "$1" != "$target" ] || refuse "check out $1" "$catch_up. To look at it: git switch --detach $1"
    refuse "check out $1" "Look at it with: git switch --detach $1"
}

# Git switches the files before it moves HEAD, so a refusal has to switch them back.
switch_files_back() {
    git_without_hooks read-tree -m -u "${new#ref:}" HEAD 2>/dev/null
}

check_head_update() {
    spell_ref "${new#ref:}"
    if is_protected "$ref"; then
        switch_files_back
        refuse_checkout "$ref"
    elif is_others_checkout; then
        # An older git lists HEAD beside the branch that it names. That is no switch.
        case $input in *" refs/heads/"*) return ;; esac
        switch_files_back
        refuse_others_checkout "switch branches"
    fi
}

check_branch_update() {
    if [ "$ref" = "refs/heads/$branch" ] && is_zero "$new"; then
        # This is also the first half of `git branch -M main`, whose second half is refused.
        is_packing || refuse "delete or rename its own branch" "For another name, make a side branch."
    elif is_protected "$ref"; then
        is_packing || refuse "move or delete ${ref#refs/heads/}" \
            "Commit on $branch. A lead brings that to $target with: agenthome land $name"
    elif [ "$ref" = "refs/heads/$branch" ]; then
        :
    elif ! branch_exists "$ref"; then
        is_zero "$new" || remember branch "$ref" "$new"
    elif [ -n "$worker" ] && ! is_packing && ! is_own_branch "$ref"; then
        check_others_branch
    fi
}

# A worker may add commits to a person's branch, rebase it, and amend what it added.
check_others_branch() {
    is_zero "$new" && refuse "delete ${ref#refs/heads/}, which it did not make" "Leave it to your lead."
    is_others_checkout && refuse_others_checkout "move ${ref#refs/heads/}"
    is_base "$ref" && refuse "move ${ref#refs/heads/}, which it started from" "Commit on $branch."
    grep -Fqxs -e "$ref" "$git_dir"/rebase-*/head-name && return
    git log --no-show-signature --format=%ae "$ref" "^$new" -- | grep -Fqvx -e "$(git config author.email)" ||
        return 0
    refuse "drop others' commits from ${ref#refs/heads/}" "Use a side branch of your own."
}

check_stash_update() {
    if is_packing; then
        :
    elif is_others_checkout; then
        refuse_others_checkout "use the stash"
    elif ! is_zero "$new"; then
        list_stash | grep -q " $new " || remember stash "$new"
    elif [ -n "$worker" ] && list_stash | grep -q '^other'; then
        refuse "clear a stash that others use too" "Drop your own entries by name."
    fi
}

check_update() {
    case $ref in
    refs/remotes/* | refs/tags/*) ;;
    HEAD) check_head_update ;;
    # A merge writes this before it touches any file.
    ORIG_HEAD) is_others_checkout && refuse_others_checkout "merge or reset" ;;
    refs/stash) check_stash_update ;;
    refs/worktree/agenthome-probe-*)
        # probe.py asks for this ref, and takes this line as proof that the hook ran.
        [ -n "$agenthome_backup_for" ] || { echo "answered $ref" >&2; exit 1; }
        ;;
    *)
        spell_ref "$ref"
        case $ref in refs/heads/* | */HEAD) check_branch_update ;; esac
        ;;
    esac
}

forget_if_deleted() {
    case $ref in refs/heads/*) ;; *) return ;; esac
    is_zero "$new" && ! branch_exists "$ref" && remember branch "$ref" deleted
}

# Calls the function $1 for each line of `input`, with `old`, `new` and `ref` set. A ref's name has
# no space or wildcard, so the shell can split the lines, and that needs no pipe.
for_each_update() {
    for word in $input; do
        set -- "$@" "$word"
        [ $# = 4 ] || continue
        old=$2 new=$3 ref=$4
        set -- "$1"
        "$1"
    done
}

# Before 2.46, git tells no hook that HEAD is about to change branch, so it is put back afterwards.
check_head() {
    now=$(git symbolic-ref --quiet HEAD) || return 0
    back=$(git rev-parse --symbolic-full-name '@{-1}' 2>/dev/null)
    if [ "$3" = 1 ] && ! is_zero "$1" && is_others_checkout "$back"; then
        [ "$back" = "$now" ] || git_without_hooks checkout --quiet '@{-1}' --
        refuse_others_checkout "switch branches"
    fi
    spell_ref "$now"
    now=$ref
    is_protected "$now" && ! is_others_checkout || return 0
    spell_ref "$back"
    is_protected "$ref" && back=$branch || back='@{-1}'
    is_zero "$1" && back=--detach # A new worktree has no branch to go back to.
    git_without_hooks checkout --quiet "$back" --
    refuse_checkout "$now"
}

check_rebase() {
    is_others_checkout && refuse_others_checkout rebase
    spell_ref "refs/heads/${2#refs/heads/}"
    ! is_protected "$ref" || refuse "rebase $2" "$catch_up"
}

# Git takes uncommitted edits away before it asks us, and does not put them back if we refuse.
undo_autostash() {
    for file in "$(git rev-parse --absolute-git-dir)"/rebase-*/autostash; do
        [ -f "$file" ] && git_without_hooks stash apply --quiet --index "$(cat "$file")" &&
            rm "$file" && rmdir "${file%/*}"
    done
}

check_push() {
    default=$(git symbolic-ref --quiet "refs/remotes/$1/HEAD" 2>/dev/null)
    while read -r _ new ref old; do
        spell_ref "$ref"
        case $ref in "refs/heads/$branch") own=1 ;; refs/heads/*) own= ;; *) continue ;; esac
        if is_protected "$ref" || is_base "$ref" || [ "$ref" = "refs/heads/${default#"refs/remotes/$1/"}" ]; then
            refuse "push to ${ref#refs/heads/}" "Push your own branch: git push -u origin $branch"
        elif is_zero "$old"; then
            is_zero "$new" || remember pushed "$1" "$ref"
        elif [ -n "$worker" ] && [ -z "$own" ] && ! has_made pushed "$1" "$ref"; then
            git merge-base --is-ancestor "$old" "$new" 2>/dev/null ||
                refuse "delete or overwrite ${ref#refs/heads/}, which it did not make" "Leave it to your lead."
        fi
    done
    return 0
}
