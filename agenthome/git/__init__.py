"""Running git, and typed functions for the git commands that agenthome uses."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import tempfile as tempfile

    from agenthome.git import gitconfig as gitconfig
    from agenthome.git import refs as refs
    from agenthome.git import runner as runner
else:
    tempfile = lazy.Module("tempfile")
    gitconfig = lazy.Module("agenthome.git.gitconfig")
    refs = lazy.Module("agenthome.git.refs")
    runner = lazy.Module("agenthome.git.runner")
