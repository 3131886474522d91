"""Saving an agent's work before anything is removed, and deleting old archives."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.archive import from_host as from_host
    from agenthome.archive import gc as gc
else:
    __getattr__ = lazy.submodules(__name__)
