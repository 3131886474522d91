# `git config` and `git remote` in the wrapper. What a worker sets goes into a file in its
# worktree's git dir, which git reads in that worktree only.

own_config_file() {
    is_astray && refuse_astray "change git's config"
    file=$common/worktrees/$slot/agenthome-config
}

# Sets `scope`, `file` for a named file, `key`, and `writes` if the command changes anything.
parse_config() {
    scope= file= key= action= writes= value_of= words=0
    for word; do
        if [ -n "$value_of" ]; then
            [ "$value_of" != file ] || file=$word
            value_of=
            continue
        fi
        case $words:$word in
        0:--global | 0:--system | 0:--local | 0:--worktree) scope=${word#--} ;;
        0:-f | 0:--file) scope=file value_of=file ;;
        0:--file=*) scope=file file=${word#*=} ;;
        0:--blob* | 0:-f?*) scope=file ;;
        0:-t | 0:--type | 0:--default | 0:--comment | 0:--value | 0:--url) value_of=other ;;
        0:--get* | 0:-l | 0:--list | 0:get | 0:list) action=read ;;
        0:--add | 0:--replace-all | 0:--unset* | 0:--re*-section | 0:-e | 0:--edit) action=write ;;
        0:set | 0:unset | 0:re*-section | 0:edit) action=write ;;
        0:-*) ;;
        *) key=${key:-$word} words=$((words + 1)) ;;
        esac
    done
    case $action:$words in write:* | :[2-9]) writes=1 ;; esac
    [ -n "$scope" ] || [ -z "$GIT_CONFIG" ] || scope=file
    [ -z "$name" ] || [ ! "$file" -ef "$common/config" ] || scope=shared-file
}

run_config() {
    parse_config "$@"
    case ${writes:+write}:$scope in
    write:global) create_own_global ;;
    write:system) [ -z "$own_global" ] || refuse "change git's system config" "Leave out --system." ;;
    write:shared-file) [ -z "$worker" ] || refuse "change the shared git config" "Leave out --file." ;;
    write: | write:local | write:worktree) [ -z "$own_config" ] || write_own_config "$@" ;;
    :*) read_config "$@" ;;
    esac
    hand_over config "$@"
}

write_own_config() {
    own_config_file
    for word; do
        shift
        case $word in --local | --worktree) ;; *) set -- "$@" "$word" ;; esac
    done
    export GIT_CONFIG="$file"
    hand_over config "$@"
}

read_config() {
    case $key in
    [Cc][Oo][Rr][Ee].[Hh][Oo][Oo][Kk][Ss][Pp][Aa][Tt][Hh])
        [ -n "$name" ] && [ -z "$scope" ] || return 0
        [ -z "$project_hooks" ] || hand_over -c "core.hooksPath=$project_hooks" config "$@"
        export GIT_CONFIG=/dev/null # Git then answers as it does for any key that is not set.
        hand_over config "$@"
        ;;
    esac
    # A worker's own settings are reached through includes, which git skips for a named scope.
    for word; do
        shift
        case $word:${own_config:+local}:${own_global:+global} in
        --local:local:* | --worktree:local:*) set -- "$@" --local --includes ;;
        --global:*:global) set -- "$@" --global --includes ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    hand_over config "$@"
}

# Git's own `remote` always writes the shared config, so the usual forms are done by hand.
run_remote() {
    verbose=
    case $1 in -v | --verbose) [ $# = 1 ] || { shift && verbose=1; } ;; esac
    case ${own_config:+$1} in
    add | remove | rm | rename | set-url | set-branches) own_config_file ;;
    *) hand_over remote ${verbose:+--verbose} "$@" ;;
    esac
    fetch=
    [ "$1:$2" != add:-f ] || { shift 2 && set -- add "$@" && fetch=1; }
    git config --file "$file" --get "remote.$2.url" >/dev/null 2>&1 && whose=own || whose=shared
    case $whose:$#:$1:$2 in
    *:-*) ;;
    *:3:add:*) add_own_remote "$2" "$3" ;;
    own:3:set-url:*) exec git config --file "$file" -- "remote.$2.url" "$3" ;;
    own:2:remove:* | own:2:rm:*)
        real_git for-each-ref --format='delete %(refname)' "refs/remotes/$2/" |
            real_git update-ref --no-deref --stdin
        exec git config --file "$file" --remove-section "remote.$2"
        ;;
    esac
    refuse "change the remotes that everyone shares" "Add one of your own: git remote add NAME URL"
}

add_own_remote() {
    if real_git config --get "remote.$1.url" >/dev/null; then
        printf 'error: remote %s already exists.\n' "$1" >&2
        exit 3
    fi
    git check-ref-format "refs/remotes/$1/branch" || refuse "call a remote '$1'" "Use a plainer name."
    git config --file "$file" -- "remote.$1.url" "$2" &&
        git config --file "$file" -- "remote.$1.fetch" "+refs/heads/*:refs/remotes/$1/*" || exit
    [ -z "$fetch" ] || hand_over fetch "$1"
    exit
}
