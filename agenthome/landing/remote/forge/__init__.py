"""Talking to a remote: git's fetch and push, and the REST API of GitHub, Gitea or Forgejo."""
