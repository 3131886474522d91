"""Text from the forge, made fit to be quoted to an agent."""

from agenthome.project.context import Context
from agenthome.util.text import cut

MAX_QUOTED = 10_000


def quoted(context: Context, text: str, most: int = MAX_QUOTED) -> str:
    """Secrets are masked first, so that the cut leaves no part of one."""
    return cut(context.masked(text.replace("\r\n", "\n")), most)
