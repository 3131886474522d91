"""The programs that agents run in. No launch skips all permissions, or edits the user's config."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.runtimes import custom as custom
else:
    custom = lazy.Module("agenthome.runtimes.custom")
