# Run without the wrapper, lefthook takes our folder for the project's, and renames our hook to
# NAME.old, which is `ours`. Put its hook where it would have gone in a plain worktree, and ours back.

theirs=${ours%.old}
installed=$project_hooks/${theirs##*/}
{
    mkdir -p "$project_hooks"
    [ ! -e "$installed" ] || cmp -s "$theirs" "$installed" || mv "$installed" "$installed.old"
    cp "$theirs" "$installed" && mv "$ours" "$theirs"
} 2>/dev/null
