"""The copy of an agent's window that is kept on disk, with secrets masked."""

from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.state import secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files

MAX_BYTES = 1 << 20


def cleaned(context: Context, record: Record, shown: str) -> str:
    """The end of a window's text, with the team's secrets and the model provider's key masked."""
    # tmux puts its notice about a dead pane on the last row, below any empty ones.
    body, separator, notice = shown.rpartition("\nPane is dead")
    to_mask = secrets.to_mask_for(context.store, record.home)
    masked = secrets.mask_wrapped(body.rstrip() + separator + notice, to_mask)
    lines = (line.rstrip() for line in without_credentials(masked).split("\n"))
    raw = files.as_bytes("\n".join(lines).strip("\n"))
    return raw[-MAX_BYTES:].decode(errors="replace")


def save(context: Context, record: Record, text: str) -> None:
    files.write(path(context, record), cleaned(context, record, text), 0o600)


def load(context: Context, record: Record) -> str:
    saved = (files.read(path(context, record)) or b"").decode(errors="replace")
    return cleaned(context, record, saved)  # A value may have become a secret since.


def clear(context: Context, record: Record) -> None:
    path(context, record).unlink(missing_ok=True)


def path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "logs/window.log"
