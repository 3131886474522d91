"""The backlog: tasks that wait for `run`, and the record of each attempt at them."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.backlog import definition as definition
    from agenthome.backlog import edit as edit
    from agenthome.backlog import listing as listing
else:
    __getattr__ = lazy.submodules(__name__)
