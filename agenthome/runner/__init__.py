"""`run`: working through the backlog. `decide` picks the next steps, and `loop` takes them."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.runner import decide as decide
    from agenthome.runner import run as run
else:
    __getattr__ = lazy.submodules(__name__)
