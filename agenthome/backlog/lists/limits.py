"""How large a list may be. Each limit is checked before the work that grows with it."""

from agenthome.errors import InputError

_MOST = {"lines": 200_000, "items": 50_000, "dependencies": 200_000}


def check(count: int, what: str) -> None:
    if count > _MOST[what]:
        message = f"the list has more than {_MOST[what]:,} {what}"
        raise InputError("too_many_tasks", message, "Import it in parts.")
