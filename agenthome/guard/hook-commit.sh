# The pre-commit hook's checks on what is staged.

check_lease() {
    # Skip commits in a worker's extra worktrees. They are checked once they reach its own branch.
    [ -z "$worker" ] || [ "$git_dir" -ef "$common/worktrees/$slot" ] || return 0
    find_lease 2>/dev/null || lease=unknown
    [ -n "$lease$allow_lists" ] || return 0
    is_plainly_allowed && return
    read -r python <"$guard/../python"
    [ -x "$python" ] && "$python" -EP -Xutf8 -m agenthome.guard.commit_hook "$name" && return
    "$python" -EP -c 'import agenthome.guard.commit_hook' 2>/dev/null && return 1
    load common.sh
    refuse "commit, since the lease checker cannot start" "Ask your lead to run: agenthome doctor --fix"
}

# Sets `lease` to the lease file's row in main's tree. A commit's tree never changes, so git is
# asked once for each tip, as long as main has a file of its own to read the tip from.
find_lease() {
    tip=
    [ -z "$cache" ] || read -r tip <"$common/refs/heads/$main"
    case $tip in
    '' | ref:*) tip=refs/heads/$main answer=/dev/null ;;
    *) answer=$cache.lease ;;
    esac
    IFS=: read -r answered lease <"$answer" && [ "$answered" = "$tip" ] && return
    lease=$(git --no-replace-objects ls-tree --full-tree "$tip" agent-lease.json) || return
    printf '%s:%s\n' "$tip" "$lease" >"$answer" || true
}

# Saves starting Python for most commits. lease/quick_check.py writes the program and explains it.
is_plainly_allowed() {
    [ -f "$guard/leases/$slot" ] || return 1
    {
        printf '%s:%s:%s:%s\n' "$main" "$ignore_case" "$allow_lists" "$lease"
        git -c core.quotePath=true diff-index --cached --no-renames --ignore-submodules=none HEAD -- &&
            echo end
    } 2>/dev/null | LC_ALL=C awk -f "$guard/leases/$slot" 2>/dev/null
    [ $? = 10 ] # Its `PASSED`.
}

# `node_modules/` in .gitignore matches only a folder, so `git add -A` takes a link of that name.
check_dependency_links() {
    for folder in node_modules .venv venv vendor target; do
        [ -L "$folder" ] || continue
        case $(readlink "$folder") in /* | ../*) ;; *) continue ;; esac
        git cat-file -e ":$folder" 2>/dev/null || continue
        git cat-file -e "refs/heads/$target:$folder" 2>/dev/null && continue
        load common.sh
        refuse "commit $folder, which is a link to a folder outside its worktree" \
            "Run: git rm -f $folder. Then install the dependencies in the worktree."
    done
}
