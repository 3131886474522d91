"""Talking to a remote: git's fetch and push, and the REST API of GitHub, Gitea or Forgejo."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.forge import connect as connect
else:
    __getattr__ = lazy.submodules(__name__)
