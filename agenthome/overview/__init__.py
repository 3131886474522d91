"""`Team.watch`: an overview of the team that stays current, and costs little while idle."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.overview import watch as watch
else:
    __getattr__ = lazy.submodules(__name__)
