# Taking a checkpoint in the wrapper, before a git command that can discard work.

# Whether the command in "$@" can discard work. Sets `scope` to how much must be saved.
discards_work() {
    verb=$1 scope=files
    shift
    case $verb:$1 in
    *:-h | *:--help | clean:-n* | rm:-n | apply:--check | apply:--stat) return 1 ;;
    clean:--dry-run | rm:--dry-run | submodule: | submodule:summary | submodule:status) return 1 ;;
    stash:list | stash:show | stash:create | sparse-checkout:list | bisect:log) return 1 ;;
    esac
    case $verb in
    clean) has_option '-*[xXe]*' '--e*' "$@" && scope=ignored || scope=caches ;;
    stash) has_option '-*a*' '--al*' "$@" && scope=ignored ;;
    # These four can delete a whole folder, such as a submodule's.
    sparse-checkout) scope=ignored ;;
    rm) real_git ls-files --stage -- "$@" 2>/dev/null | grep -q '^160000 ' && scope=ignored ;;
    submodule) case " $* " in *" deinit "* | *clean*) scope=ignored ;; esac ;;
    worktree) [ "$1" = remove ] && scope=ignored || return ;;
    branch) has_option '-*[dDfMC]*' '--[df][eo]*' "$@" || return ;;
    commit) has_option '' '--am*' "$@" || return ;;
    reflog) case $1 in delete | drop | expire) ;; *) return 1 ;; esac ;;
    lfs) case $1 in checkout | migrate | pull) ;; *) return 1 ;; esac ;;
    symbolic-ref) case "$*" in *"HEAD refs/"*) ;; *) return 1 ;; esac ;;
    am | apply | bisect | checkout | checkout-index | cherry-pick | filter-branch | filter-repo | \
        merge | merge-file | mergetool | mv | pull | read-tree | rebase | reset | restore | revert | \
        switch | update-index | update-ref) ;;
    *) return 1 ;;
    esac
    return 0
}

# Whether a short option matches the pattern $1, or a long one $2. The words to search follow.
has_option() {
    short=$1 long=$2
    shift 2
    for word; do
        case $word in
        --) return 1 ;;
        --*) case $word in $long) return 0 ;; esac ;;
        -*) case $word in $short) return 0 ;; esac ;;
        esac
    done
    return 1
}

# Like `discards_work`, but this follows aliases. Git ignores one that has a command's name.
may_discard_work() {
    for _ in 1 2 3 4 5 6 7 8; do
        discards_work "$@" && return
        case $1 in add | branch | commit | config | lfs | remote | rev-parse | stash | tag) return 1 ;; esac
        # A program that extends git, such as `git-undo`, is like a shell alias.
        alias=$(real_git config "alias.$1" 2>/dev/null) ||
            { command -v "git-$1" >/dev/null && alias=!; } || return
        case $alias in
        # A shell alias runs the real git, and we do not parse git's own options here.
        [!a-z]*)
            case "$alias $*" in *clean* | *stash*) scope=ignored ;; esac
            return 0
            ;;
        *[\"\'\\]*) alias=$(printf %s "$alias" | tr -d "\"'\\\\") ;;
        esac
        shift
        set -f && set -- $alias "$@" && set +f
    done
    return 1
}

# Whether git acts on the agent's worktree, or on a repo inside it. A landing check has no work.
acts_on_own_work() {
    case $AGENTHOME_OWN_CONFIG in */agenthome-landing/*) return 1 ;; esac
    paths=$(real_git rev-parse --absolute-git-dir --show-toplevel 2>/dev/null)
    assign_lines "$paths" its_git_dir its_top
    case $its_top/ in "${AGENTHOME_WORKTREE:-//}"/*) return 0 ;; esac
    [ "$its_top" -ef "$AGENTHOME_WORKTREE" ] || [ "$its_git_dir" -ef "${AGENTHOME_OWN_CONFIG%/*}" ]
}

checkpoint_before() {
    [ -n "$AGENTHOME_WORKTREE" ] && may_discard_work "$@" && acts_on_own_work || return 0
    read -r python <"$guard/../python" &&
        "$python" -EP -Xutf8 -m agenthome.saving.checkpoints.hook \
            "$AGENTHOME_WORKTREE" "$AGENTHOME_NAME" "$verb" "$scope" </dev/null >&2 && return
    echo "agenthome: git $verb was refused, since it can discard work that is not saved." \
        "If the cause is not clear, ask a person to run: agenthome doctor --fix" >&2
    exit 1
}
