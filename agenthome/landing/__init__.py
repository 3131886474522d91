"""Getting agents' work onto main: forecasting conflicts, syncing, reviewing and landing."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.landing import candidate as candidate
    from agenthome.landing import conflicts as conflicts
    from agenthome.landing import diff as diff
    from agenthome.landing import land as land
    from agenthome.landing import review as review
    from agenthome.landing import sync as sync
else:
    __getattr__ = lazy.submodules(__name__)
