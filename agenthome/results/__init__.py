"""What `Team`'s methods return. The fields are the keys of each command's JSON.

A dataclass is slow to define, so a module here imports another only for the type of a field.
"""

from typing import Literal

Activity = Literal["starting", "working", "waiting", "idle", "stopped", "unknown"]
Evidence = Literal["proven", "tested", "untested"]
"""`tested` if `land.check` passed, and `proven` if the work's tests also fail without its change.

In a dry run, it says whether the check would be run.
"""
Strategy = Literal["merge", "rebase", "squash"]
