"""The command line: parse, call `Team`, render."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.cli import main as main
    from agenthome.cli import terminal as terminal
else:
    __getattr__ = lazy.submodules(__name__)
    terminal = lazy.Module("agenthome.cli.terminal")
