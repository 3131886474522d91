# `git commit -s` signs off as the committer, who is the person. Many projects want the author's.

add_authors_sign_off() {
    author=$(git var GIT_AUTHOR_IDENT) || return 0
    case $author in *"@agenthome.invalid> "*) ;; *) return 0 ;; esac
    git interpret-trailers --in-place --no-divider --if-exists addIfDifferent \
        --trailer "Signed-off-by: ${author%>*}>" "$1"
}
