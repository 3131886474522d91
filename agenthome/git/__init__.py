"""Running git, and typed functions for the git commands that agenthome uses."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import tempfile as tempfile

else:
    tempfile = lazy.Module("tempfile")
