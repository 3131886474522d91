"""What an agent has on disk: its home and its worktree."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.workspace import spares as spares
else:
    __getattr__ = lazy.submodules(__name__)
