# Claude Code reads this before each command. The launch defines the variables above.
. "$agenthome_users_script"

# Its sandbox replaces this variable, which is what turns the guard on.
GIT_CONFIG_PARAMETERS="$agenthome_parameters${GIT_CONFIG_PARAMETERS:+ $GIT_CONFIG_PARAMETERS}"

# On Linux, its sandbox mounts a device on each protected path that does not exist, and `git add -A`
# fails on those. Git is told to ignore only them, so that a real `.gitmodules` still shows.
agenthome_mount_points=$(
    cd "$agenthome_worktree" 2>/dev/null &&
        command find . .claude -maxdepth 1 \( -xtype c -o -empty -perm 444 \) -printf '/%p\n' 2>/dev/null |
        command sed 's,^/\./,/,'
)
if [ -n "$agenthome_mount_points" ]; then
    # Two commands can run at once, and each has process ids of its own.
    agenthome_new=$(command mktemp "$agenthome_ignores.XXXXXX")
    { command cat "$agenthome_users_ignores"; printf '\n%s\n' "$agenthome_mount_points"; } >|"$agenthome_new" 2>/dev/null
    command mv -f "$agenthome_new" "$agenthome_ignores"
    GIT_CONFIG_PARAMETERS="$GIT_CONFIG_PARAMETERS $agenthome_use_ignores"
fi
export GIT_CONFIG_PARAMETERS
