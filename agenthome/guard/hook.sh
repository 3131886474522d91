# Sourced by every git hook in an agent's worktree. It guards the branches that are not the agent's,
# then runs the project's own hook of the same name. Python starts only to check a lease.

hook=${0##*/}
guard=${0%/*/*}
common=${guard%/*/*}
project_hooks=$common/hooks
name= branch= main= checkout= narrowed=

while read -r key value; do
    case $key in
    core.hookspath) case $value in */agenthome/guard/hooks) ;; *) project_hooks=$value ;; esac ;;
    agenthome.name) name=$value ;;
    agenthome.branch) branch=$value ;;
    agenthome.main) main=$value ;;
    agenthome.checkout) checkout=$value ;;
    agenthome.narrowed) narrowed=$value ;;
    esac
done <<END
$(git config --path --get-regexp '^(core\.hookspath$|agenthome\.)')
END

# Husky's hooks are in an ignored folder, which a new worktree lacks. Main's stand in.
case $project_hooks in
/*) ;;
*) [ -d "$project_hooks" ] || project_hooks=${checkout:-.}/$project_hooks ;;
esac

run_project_hook() {
    [ -f "$project_hooks/$hook" ] && [ -x "$project_hooks/$hook" ] || return 0
    "$project_hooks/$hook" "$@"
}

refuse() {
    printf 'agenthome: %s\n' "$name may not $1." "$2" >&2
    exit 1
}

# The main branch may have been renamed since these settings were written.
is_main_gone() {
    ! git show-ref --quiet --verify "refs/heads/$main"
}

is_protected() {
    case $1 in
    "refs/heads/$branch") return 1 ;;
    "refs/heads/$main" | main-worktree/HEAD | worktrees/*/HEAD) return 0 ;;
    refs/heads/main | refs/heads/master) [ -f "$guard/branches/${1##*/}" ] || is_main_gone ;;
    refs/heads/*) [ -f "$guard/branches/${1#refs/heads/}" ] ;;
    *) return 1 ;;
    esac
}

is_zero() {
    case $1 in *[!0]*) return 1 ;; esac
}

# gc packs a ref by writing the value it has, then deleting the loose copy. A real deletion can look
# the same, but holds the lock on packed-refs.
is_packing() {
    if is_zero "$2"; then
        packed=$(readlink "$common/packed-refs") || packed=$common/packed-refs
        [ ! -e "$packed.lock" ] && grep -Fqxs -e "$1 $3" "$packed"
    else
        [ "$2" = "$(git rev-parse --quiet --verify "$3")" ]
    fi
}

refuse_checkout() {
    refuse "check out ${1#refs/heads/}" \
        "Merge it into $branch, or look at it with: git switch --detach ${1#refs/heads/}"
}

check_transaction() {
    while read -r old new ref; do
        if [ "$ref" = HEAD ] && is_protected "${new#ref:}"; then
            # Git switches the files before it moves HEAD, so switch them back.
            git -c core.hooksPath=/dev/null read-tree -m -u "${new#ref:}" HEAD 2>/dev/null
            refuse_checkout "${new#ref:}"
        elif [ "$ref" = "refs/heads/$branch" ] && is_zero "$new" && ! is_packing "$old" "$new" "$ref"; then
            # This is also the first half of `git branch -M main`, whose second half is refused.
            refuse "delete or rename its own branch" "For another name, make a side branch."
        elif is_protected "$ref" && ! is_packing "$old" "$new" "$ref"; then
            refuse "move or delete ${ref#refs/heads/}" \
                "Commit on $branch. A lead brings that to $main with: agenthome land $name"
        fi
    done
}

# Before 2.46, git tells no hook that HEAD is about to change branch, so it is put back afterwards.
check_head() {
    now=$(git symbolic-ref --quiet HEAD) && is_protected "$now" || return 0
    back=@{-1}
    is_protected "$(git rev-parse --symbolic-full-name "$back" 2>/dev/null)" && back=$branch
    git -c core.hooksPath=/dev/null checkout --quiet "$back" --
    refuse_checkout "$now"
}

check_push() {
    default=$(git symbolic-ref --quiet "refs/remotes/$1/HEAD" 2>/dev/null)
    while read -r _ _ ref _; do
        if is_protected "$ref" || [ "$ref" = "refs/heads/${default#"refs/remotes/$1/"}" ]; then
            refuse "push to ${ref#refs/heads/}" "Push your own branch: git push -u origin $branch"
        fi
    done
}

check_lease() {
    [ "$narrowed" = true ] || git cat-file -e "refs/heads/$main:agent-lease.json" 2>/dev/null ||
        is_main_gone || return 0
    read -r python <"$guard/../python"
    [ -x "$python" ] || refuse "commit, since the lease checker's Python is gone" \
        "Ask your lead to run: agenthome doctor --fix"
    "$python" -EP -Xutf8 -m agenthome.guard.commit_hook "$name"
}

replay() {
    [ -z "$input" ] || printf '%s\n' "$input" 2>/dev/null # A hook need not read it.
}

# With no name, this is a worktree that an agent is adding, and not the agent's own.
case ${name:+$hook}:$1 in
reference-transaction:prepared)
    input=$(cat)
    replay | check_transaction || exit
    replay | run_project_hook "$@"
    ;;
pre-push:*)
    input=$(cat)
    replay | check_push "$1" || exit
    replay | run_project_hook "$@"
    ;;
pre-rebase:*)
    is_protected "refs/heads/${2#refs/heads/}" && refuse "rebase $2" "Rebase $branch: git rebase $main"
    run_project_hook "$@"
    ;;
post-checkout:*) check_head && run_project_hook "$@" ;;
pre-commit:*) run_project_hook "$@" && check_lease ;; # The project's hook may stage more.
*) run_project_hook "$@" ;;
esac
