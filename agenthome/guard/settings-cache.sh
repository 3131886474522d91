# Reads the settings for a hook, and saves them in the file `cache`, if that is set. Later hooks
# source that file, which costs far less than a `git config`.
#
# The file starts with a test that fails once the settings may be out of date: if `variables`
# differs, or if any config file has appeared, gone or changed. A shell can only compare two files'
# times, so each config file has a stamp, which is an empty file with the same time.

load settings.sh

# Unlike `echo`, this leaves a backslash alone.
say() {
    printf '%s\n' "$1"
}

# Prints $1 as a shell would read it.
quoted() {
    rest=$1 text=
    while case $rest in *\'*) ;; *) false ;; esac do
        text="$text${rest%%\'*}'\\''" rest=${rest#*\'}
    done
    printf "'%s'" "$text$rest"
}

# Prints each file that git reads, or would read if it were there. Fails if the settings depend on
# more than that, as they do with an include for one branch.
config_files() {
    printf '%s\n' "${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" "${GIT_EXEC_PATH%/*/*}/etc/gitconfig" \
        "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}" "${XDG_CONFIG_HOME:-$HOME/.config}/git/config" \
        "$git_dir/config.worktree"
    { git config --list --show-origin -z && printf end; } | tr '\0\n' '\n\t' | awk -F '\t' '
        # Every other `exit` comes before this line is reached, and so fails.
        $0 == "end" { is_whole = 1; exit }
        NR % 2 { file = ($0 ~ /^file:/) ? substr($0, 6) : ""; next }
        # The other files of the guard only lead to the ones in agents/ and workers/.
        file ~ /\/agenthome\/guard\// && file !~ /\/(agents|workers)\/agenthome-[^\/]*$/ { next }
        file { print file }
        $1 ~ /^includeif\.onbranch:/ { exit }
        # Skip the includes that lead to those other files, too.
        $2 ~ /(^\.\.|\/guard)\/(hooks\.)?config$/ && (file $2) ~ /agenthome\/guard\// { next }
        $1 !~ /^include(if\..*)?\.path$/ { next }
        $2 ~ /^\// { print $2; next }
        $2 ~ /^~\// { print ENVIRON["HOME"] substr($2, 2); next }
        $2 ~ /^[~%:]/ { exit }
        { folder = file; sub(/[^\/]*$/, "", folder); print folder $2 }
        END { exit !is_whole }'
}

# A file that is as new as `began` may have changed after it was read, or may change again and keep
# its time. That cannot happen to one whose time is in the future. Bash 3.2 compares whole seconds,
# so there a change keeps the cache from being saved for the rest of that second.
is_settled() {
    [ "$1" -ot "$stamps/began" ] || { touch "$stamps/now" && [ "$1" -nt "$stamps/now" ]; }
}

# Prints the test for each file in `files`.
file_tests() {
    number=0
    printf '%s\n' "$files" | sort -u | while IFS= read -r file; do
        path=$(quoted "$file")
        [ -e "$file" ] || { say "[ ! -e $path ] &&"; continue; }
        number=$((number + 1))
        touch -r "$file" "$stamps/$number" && is_settled "$stamps/$number" || exit
        say "has_time_of $path \"\$stamps/$number\" &&"
        # A link on the way may be pointed at another file with the same time, as Nix does.
        real=$(readlink -f "$file")
        [ "$real" = "$file" ] || say "[ $path -ef $(quoted "$real") ] &&"
    done
}

cache_text() {
    files=$(config_files) && is_cacheable=1 || is_cacheable=
    read_settings
    say 'has_time_of() { [ -e "$1" ] && [ -e "$2" ] && [ ! "$1" -nt "$2" ] && [ ! "$1" -ot "$2" ]; }'
    say "stamps=$(quoted "$stamps")"
    say "[ \"\$variables\" = $(quoted "$variables") ] &&"
    file_tests || return
    say '[ -e "$stamps/began" ] || return'
    if [ -n "$is_cacheable" ]; then
        for setting in $settings; do
            eval "say \"$setting=\$(quoted \"\$$setting\")\""
        done
        say has_settings=1
    else
        say has_settings=uncached
    fi
}

# Each writer has its own stamps, so that old settings are never paired with newer stamps.
write_cache() {
    export LC_ALL=C # In a UTF-8 locale, macOS's `tr`, `awk` and `sort` fail on other bytes.
    rm -rf "$cache".*
    stamps=$(mktemp -d "$cache.XXXXXX") && touch "$stamps/began" &&
        cache_text >"$stamps/new" && mv -f "$stamps/new" "$cache"
}

is_worth_saving() {
    [ -n "$cache" ] && [ -z "$AGENTHOME_GIT" ] || return 1 # agenthome's own git runs few hooks.
    # With `git -c`, the variables differ from call to call, and may hold a token. So allow only the
    # text that worker_variables.py and bubblewrap.py put there. A sandbox keeps its cache in memory.
    case $GIT_CONFIG_PARAMETERS in '' | "'includeIf.gitdir"* | "'gc.auto=0' "*) ;; *) return 1 ;; esac
    case $GIT_CONFIG_PARAMETERS in '' | *"/guard/hooks.config'" | *"/workers/${git_dir##*/}'") ;; *) return 1 ;; esac
    true >"$cache.is-writable"
}

{ ! is_worth_saving || (write_cache); } </dev/null 2>/dev/null
read_settings
