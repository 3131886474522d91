"""Telling a provider's outage or rate limit from a failure of the agent's own."""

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
_TEMPORARY_FAILURE = "it exited with status 75"  # EX_TEMPFAIL, for a user's own runtime.


def cause(status: Session, last_lines: list[str]) -> str | None:
    """The words that show an outage, if a run that failed had one."""
    if not status.failed:
        return None
    if status.detail == _TEMPORARY_FAILURE:
        return status.detail
    # What follows "it was denied" is the agent's own commands, which may say anything.
    errors = (status.detail or "").partition("; it was denied")[0].split("; ")[1:]
    return next((line for line in errors or last_lines if _PROVIDER_ERROR.search(line)), None)


def pause_seconds(outages: int) -> float:
    return float(min(_FIRST_PAUSE_SECONDS * 2 ** (outages - 1), _LONGEST_PAUSE_SECONDS))
