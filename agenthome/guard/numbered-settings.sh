# Adds the settings in GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n to `variables`. Only those that can
# change the guard's settings are added, since the cache is on disk and another may be a token.

number=0
while [ "$number" -lt "$GIT_CONFIG_COUNT" ]; do
    eval "key=\$GIT_CONFIG_KEY_$number value=\$GIT_CONFIG_VALUE_$number"
    case $key in
    [Cc][Oo][Rr][Ee].[HhIi]* | [Ii][Nn][Cc]* | [Aa][Gg][Ee]*) variables="$variables:$key=$value" ;;
    [Rr][Ee][Mm]*) cache= ;; # A remote's URL can turn an include on, and can hold a token.
    esac
    number=$((number + 1))
done
