"""The one git runner, and small typed questions to ask it."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import tempfile as tempfile

    from git import cmd as cmd
else:
    cmd = lazy.Module("git.cmd")
    tempfile = lazy.Module("tempfile")
