# `git config` and `git remote` in the wrapper. What a worker sets goes into a file in its
# worktree's git dir, which git reads in that worktree only.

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
    [ -z "$writes" ] || [ -z "$file" ] || ! is_leads_file "$file" || scope=leads-file
}

is_leads_file() {
    case $1 in /*) path=$1 ;; *) path=$(real_git -c 'alias.here=!pwd' here)/$(real_git rev-parse --show-prefix 2>/dev/null)$1 ;; esac
    [ -n "$worker" ] && [ "$path" -ef "$common/config" ] && return
    [ -n "$own_global" ] && [ "$path" -ef "$HOME/.gitconfig" ] && return
    [ -n "$own_global" ] && [ "$path" -ef "${XDG_CONFIG_HOME:-$HOME/.config}/git/config" ]
}

run_config() {
    parse_config "$@"
    case ${writes:+write}:$scope in
    write:global) create_own_global && hand_over_and_copy_global config "$@" ;;
    write:system) [ -z "$own_global" ] || refuse "change git's system config" "Leave out --system." ;;
    write:leads-file) refuse "change its lead's git config" "Leave out --file." ;;
    write: | write:local | write:worktree) [ -z "$own_config" ] || write_own_config "$@" ;;
    :*) read_config "$@" ;;
    esac
    hand_over config "$@"
}

write_own_config() {
    is_others_checkout && refuse_others_checkout "change git's config"
    file=$common/worktrees/$slot/agenthome-config
    # Git adds these to the shared values, and would push to both URLs.
    case $(printf %s "$key" | tr '[:upper:]' '[:lower:]') in remote.*.url | remote.*.pushurl | remote.*.fetch)
        open_own_remotes
        remote=${key#*.}
        refuse_if_shared "${remote%.*}"
        file=$remotes/config
        ;;
    esac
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

# `git remote` always writes its repo's config. So a worker's remotes live in an empty repo of
# their own, whose config the worktree includes.
run_remote() {
    case ${own_config:+$1} in
    add | remove | rm | rename | set-url | set-branches) ;;
    *) hand_over remote "$@" ;;
    esac
    is_others_checkout && refuse_others_checkout "change git's config"
    open_own_remotes
    verb=$1 remote= fetch= skip=
    shift
    for word; do
        shift
        case $verb:$word in add:-f | add:--fetch) fetch=1 && continue ;; esac
        set -- "$@" "$word"
        case ${skip:+skip}:$word in
        skip:*) skip= ;;
        :-t | :-m | :--track | :--master) skip=1 ;;
        :-*) ;;
        *) refuse_if_shared "$word" && remote=${remote:-$word} ;;
        esac
    done
    git --git-dir="$remotes" remote "$verb" "$@" || exit
    [ "$verb" != rename ] || follow_remote_rename "$remote" "$word"
    case $verb in remove | rm | rename)
        real_git for-each-ref --format='delete %(refname)' "refs/remotes/$remote/" |
            real_git update-ref --no-deref --stdin
        ;;
    esac
    [ -z "$fetch" ] || hand_over fetch "$remote"
    exit
}

# Copy the remote-tracking branches to the new name, and point the branches that track them there.
follow_remote_rename() {
    real_git for-each-ref --format="create refs/remotes/$2/%(refname:lstrip=3) %(objectname)" \
        "refs/remotes/$1/" | real_git update-ref --stdin
    real_git config --get-regexp '^branch\..*\.remote$' | while read -r key value; do
        [ "$value" != "$1" ] || git config --file "$common/worktrees/$slot/agenthome-config" "$key" "$2"
    done
}

open_own_remotes() {
    remotes=$common/worktrees/$slot/agenthome-remotes
    mkdir -p "$remotes/objects" "$remotes/refs" && echo 'ref: refs/heads/none' >"$remotes/HEAD"
}

refuse_if_shared() {
    ! git config --file "$common/config" --get "remote.$1.url" >/dev/null 2>&1 ||
        refuse "change the remote $1, which everyone shares" "Add one of your own: git remote add NAME URL"
}
