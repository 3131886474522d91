"""A checkpoint's time in words. The CLI loads this at its start, so it imports little."""

from datetime import UTC, datetime

from agenthome.util.text import duration


def age(time: str) -> str:
    return f"{duration((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds())} ago"
