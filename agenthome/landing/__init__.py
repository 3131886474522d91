"""Getting agents' work onto main: forecasting conflicts, syncing and landing."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.landing import conflicts as conflicts
    from agenthome.landing import land as land
    from agenthome.landing import sync as sync
else:
    __getattr__ = lazy.submodules(__name__)
