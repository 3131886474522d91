"""What an agent has on disk: its home and its worktree."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.workspace import spares as spares
    from agenthome.workspace import worktree as worktree
else:
    __getattr__ = lazy.submodules(__name__)
    worktree = lazy.Module("agenthome.workspace.worktree")
