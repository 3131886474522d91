"""Telling a provider's outage or rate limit from a failure of the agent's own."""

import os
import re

from agenthome.project.site import Session

MAX_IN_A_ROW = 20

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 1800
# Runtimes give such errors only as text, each in its own words.
_PROVIDER_ERROR = re.compile(
    r"(?i)\b(?:error|status|status code|code|http)\W{1,4}(?:429|5\d\d)\b|^\W*(?:429|5\d\d) \W"
    r"|\((?:429|5\d\d)\)|\brate[ -]limit|\brate_limit_(?:error|exceeded)|too many requests"
    r"|\boverloaded|high demand|at capacity|service unavailable|bad gateway"
    r"|usage limit|hit your .{0,20}limit|\bresource.exhausted"
    r"|unable to connect|cannot connect to api|connection (?:error|failed)|request timed out"
    r"|stream disconnected|error sending request|fetch failed"
)


def cause(session: Session, last_lines: list[str]) -> str | None:
    """The words that show an outage, if a run that failed had one."""
    if not session.failed:
        return None
    if session.exit_status == os.EX_TEMPFAIL:  # This is how a user's own runtime tells of one.
        return session.detail
    lines = [session.failure] if session.failure else last_lines
    return next(filter(_PROVIDER_ERROR.search, lines), None)


def pause_seconds(outages: int) -> float:
    return float(min(_FIRST_PAUSE_SECONDS * 2 ** (outages - 1), _LONGEST_PAUSE_SECONDS))
