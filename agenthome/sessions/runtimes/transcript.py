"""Reading the end of the file in which a runtime records a conversation."""

import re
from datetime import datetime
from pathlib import Path

# A transcript grows to many megabytes, and is read at each look.
_END_BYTES = 1 << 20


def read_end(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return file.read().decode(errors="replace")


def time_of_last(entry: str, text: str) -> float:
    """The time of the last such entry, or 0. `entry` is a pattern for what follows a timestamp."""
    stamps = re.findall(rf'"timestamp":"(\d{{4}}-[-\dT:.]+Z)"{entry}', text)
    return datetime.fromisoformat(stamps[-1]).timestamp() if stamps else 0
