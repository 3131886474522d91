"""What `Team`'s methods return. The fields are the keys of each command's JSON.

A dataclass is slow to define, so a module here imports another only for the type of a field.
"""

from typing import Literal

Activity = Literal["starting", "working", "waiting", "idle", "stopped", "unknown"]
Evidence = Literal["tested", "untested"]
"""Whether `land.check` passed on the merge. In a dry run, whether it would be run."""
