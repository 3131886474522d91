# `git stash` in the wrapper. All worktrees share one stash, so a worker's commands are aimed at
# its own entries: with no entry named, `pop` takes the worker's newest, not everyone's.

run_stash() {
    case $1 in list | create | -h | --help) hand_over stash "$@" ;; esac
    # Entries go by number, and the numbers shift when another worker stashes.
    exec 9<"$common/refs"
    lock_stash || refuse "use the stash, since it could not lock it" \
        "Try again. If that fails too, ask your lead to run: agenthome doctor --fix"
    # If only this process is killed, git goes on. The subshell then keeps the lock until git ends.
    (run_locked "$@"; exit)
    exit
}

# Git does not get the lock, since it may start a daemon, which would keep it.
run_locked() {
    case $1 in
    apply | drop | pop | show) use_own_entry 1 "$@" ;;
    branch) use_own_entry 2 "$@" ;;
    clear) while entry=$(newest_own_entry); do real_git stash drop -q "$entry" 9<&- || exit; done ;;
    *) real_git stash "$@" 9<&- ;;
    esac
}

# The lock lasts until descriptor 9 is closed, which a kill does too. This uses Python, since macOS
# has no `flock`.
lock_stash() {
    read -r python <"$guard/../python" &&
        "$python" -IS -c 'import fcntl, signal; signal.alarm(30); fcntl.flock(9, fcntl.LOCK_EX)'
}

newest_own_entry() {
    list_stash | awk '$1 == "own" && !found { print $3; found = 1 } END { exit !found }'
}

# The first argument says how many words come before the entry, not counting options.
use_own_entry() {
    before=$1 entry=
    shift
    for word; do
        case $word in -*) continue ;; esac
        [ "$before" -gt 0 ] && before=$((before - 1)) || entry=$word
    done
    if [ "$before" -gt 0 ]; then
        : # Git will say what is missing.
    elif [ -z "$entry" ]; then
        entry=$(newest_own_entry) || {
            echo "No stash entries of $name's found." >&2
            exit 1
        }
        set -- "$@" "$entry"
    elif [ "$1" != show ]; then
        case $entry in *[!0-9]*) ;; *) entry="stash@{$entry}" ;; esac
        id=$(real_git rev-parse --quiet --verify "$entry^{commit}" 2>/dev/null)
        list_stash | grep -q "^other $id " &&
            refuse "take or drop $entry, which is not its own" "Leave out the name to get your newest."
    fi
    real_git stash "$@" 9<&-
}
