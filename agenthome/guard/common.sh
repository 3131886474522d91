# What the hooks (hook.sh) and the wrapper around git (git.sh) both need to know.
# The caller defines `real_git` and `guard`, and has read the settings. It sets `common` before it
# asks about branches or checkouts.

refuse() {
    printf 'agenthome: %s\n' "${name:-$AGENTHOME_NAME} may not $1." "$2" >&2
    exit 1
}

# Sets `ref` to a ref's name as we know it. On a disk that ignores case, `Main` is `main`.
spell_ref() {
    ref=$1
    [ -n "$ignore_case" ] && [ "$ref" != "refs/heads/$branch" ] || return 0
    case $ref in [Rr][Ee][Ff][Ss]/[Hh][Ee][Aa][Dd][Ss]/*) ;; *) return 0 ;; esac
    ref=$({
        printf 'refs/heads/%s\n' "$main" "$branch" "$target" $bases
        (cd "$guard/branches" && find . -type f | sed 's|^\.|refs/heads|')
        real_git for-each-ref --format='%(refname)' refs/heads
        printf '%s\n' "$1"
    } | grep -Fix -e "$1" | head -n 1)
}

is_protected() {
    case $1 in
    "refs/heads/$branch") return 1 ;;
    "refs/heads/$main" | main-worktree/HEAD | worktrees/*/HEAD) return 0 ;;
    refs/heads/*) ;;
    *) return 1 ;;
    esac
    set -- "${1#refs/heads/}"
    [ -f "$guard/branches/$1" ] || is_landed_on "$1" || is_renamed_main "$1"
}

# Whether some agent's work is for this branch. The team's records list those in these files.
is_landed_on() {
    for list in "${guard%/*}"/agents/*.lands-on; do
        [ -f "$list" ] || continue
        while read -r listed; do
            [ "$listed" != "$1" ] || return 0
        done <"$list"
    done
    return 1
}

# The main branch may have been renamed since these settings were written.
is_renamed_main() {
    case $1 in main | master) ! branch_exists "refs/heads/$main" ;; *) return 1 ;; esac
}

# The agent's list of what it made: side branches, stashes and branches on a remote. It is in the
# worktree's git dir, so a sandboxed agent can write it, and it survives retire and restore.
remember() {
    [ -z "$slot" ] || printf '%s\n' "$*" >>"$common/worktrees/$slot/agenthome-made"
}

has_made() {
    grep -Fqxs -e "$*" "$common/worktrees/$slot/agenthome-made"
}

# Prints a branch's oldest reflog commit, which distinguishes it from an earlier branch of that
# name.
first_commit_of() {
    real_git rev-list --walk-reflogs "$1" -- 2>/dev/null | tail -n 1
}

is_own_branch() {
    [ "$1" != "refs/heads/$branch" ] || return 0
    began=$(awk -v ref="$1" '$1 == "branch" && $2 == ref { at = $3 } END { print at }' \
        "$common/worktrees/$slot/agenthome-made" 2>/dev/null)
    case $began in '' | deleted) return 1 ;; esac
    case $(first_commit_of "$1") in '' | "$began") ;; *) return 1 ;; esac
}

branch_exists() {
    real_git show-ref --quiet --verify "$1"
}

# Prints `own` or `other`, the id and the name of each stash entry, newest first.
list_stash() {
    number=0
    real_git log --walk-reflogs --no-show-signature --format='%H %gs' refs/stash -- 2>/dev/null |
        while read -r id subject; do
            case $subject in
            "WIP on $branch: "* | "On $branch: "*) owner=own ;;
            *) has_made stash "$id" && owner=own || owner=other ;;
            esac
            echo "$owner $id stash@{$number}"
            number=$((number + 1))
        done
}

# Whether a worker runs git in the main checkout, or in a worktree that is someone else's.
# $1 is optional: after a switch, pass the branch that was checked out before it.
is_others_checkout() {
    [ -n "$worker" ] || return 1
    : "${git_dir:=$(real_git rev-parse --absolute-git-dir)}"
    [ ! "$git_dir" -ef "$common/worktrees/$slot" ] || return 1
    [ ! "$git_dir" -ef "$common" ] || return 0
    case ${git_dir##*/} in agenthome-*) return 0 ;; esac
    [ -z "$AGENTHOME_ADDING_WORKTREE" ] && [ ! -e "$git_dir/added-by-$slot" ] || return 1
    # One that was added without the wrapper has no such mark. It counts as the worker's if it is
    # in the home, or on a branch of its own. The hooks also pass one that is on no branch, since
    # they run while it is being added.
    case $(real_git rev-parse --show-toplevel)/ in "$AGENTHOME_HOME"/*) return 1 ;; esac
    head=${1:-$(real_git symbolic-ref --quiet HEAD)}
    case $head in refs/heads/*) ! is_own_branch "$head" ;; *) [ -n "$is_wrapper" ] ;; esac
}

refuse_others_checkout() {
    refuse "$1 in a checkout that is not its own" "Work in your worktree: cd \"\$AGENTHOME_WORKTREE\""
}
