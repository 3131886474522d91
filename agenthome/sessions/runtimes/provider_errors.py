"""Telling a provider's refusal from any other error, where a runtime gives little but words."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from agenthome.project.site import Outage

_STATUS = re.compile(
    r"(?i)\b(?:error|status|status code|code|http)\W{1,4}([45]\d\d)\b"
    r"|^\W*([45]\d\d) \W|\(([45]\d\d)\)"
)
_NO_CREDIT = re.compile(
    r"(?i)credit balance is too low|out of credits|insufficient[ _](?:quota|credits|balance)"
    r"|credits are depleted|spend(?:ing)? cap|check your plan and billing"
)
# Google words its limit for each minute as others word an empty account, but says when to retry.
_RETRY_SOON = re.compile(r"(?i)\bretry in \d|resource.exhausted")
_SIGNED_OUT = re.compile(
    r"(?i)(?:run|use) /login|log out and sign in again|token could not be refreshed"
    r"|^No API key (?:found|for)|API key not valid|API key expired"
    r"|^Missing environment variable|(?:API Error:|unexpected status) 401\b"
)
# A project's own errors can have the other words above.
_ONLY_FROM_PROVIDERS = re.compile(
    r"(?i)credit balance is too low|check your plan and billing|workspace is out of credits"
    r"|(?:run|use) /login|token could not be refreshed|API Error: 401"
    r"|^No API key (?:found|for)|^Missing environment variable: `\w+_API_KEY"
)
_LIMIT = re.compile(r"(?i)usage[ _]limit|hit your .{0,20}limit|out of usage credits|daily quota")
_DOWN = re.compile(
    r"(?i)\brate[ -]limit|\brate_limit_(?:error|exceeded)|too many requests"
    r"|\boverloaded|high demand|at capacity|service unavailable|bad gateway|\bresource.exhausted"
    r"|unable to connect|cannot connect to api|connection (?:error|failed)|request timed out"
    r"|stream disconnected|error sending request|fetch failed|\bretry in \d"
)
_RESET = re.compile(r"(?i)try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d)\s([AP]M)")


def from_error(message: str, status: int | None = None) -> Outage | None:
    """For an error that a runtime has reported. Words come first, since a 429 can mean anything."""
    if named := _named_in(message):
        return named
    status = status or _status_in(message)
    if status:
        return _from_status(status)
    return Outage("down") if _DOWN.search(message) else None


def from_output(lines: Iterable[str]) -> Outage | None:
    """For a program's last lines. A 401 there may be from a test, so a status alone is no login."""
    for line in lines:
        named = _named_in(line)
        if named and (named.cause == "limit" or _ONLY_FROM_PROVIDERS.search(line)):
            return named
        if _DOWN.search(line) or _from_status(_status_in(line)) == Outage("down"):
            return Outage("down", line)
    return None


def _named_in(text: str) -> Outage | None:
    if _LIMIT.search(text):
        return Outage("limit", text, _reset_in(text))
    if _NO_CREDIT.search(text) and not _RETRY_SOON.search(text):
        return Outage("credit", text)
    if _SIGNED_OUT.search(text):
        return Outage("login", text)
    return None


def _from_status(status: int | None) -> Outage | None:
    if status in (401, 403):
        return Outage("login")
    if status == 402:
        return Outage("credit")
    if status and (status in (408, 429) or status >= 500):
        return Outage("down")
    return None


def _status_in(text: str) -> int | None:
    match = _STATUS.search(text)
    return int(match[match.lastindex or 0]) if match else None


def _reset_in(text: str) -> float | None:
    """Codex names a local time, with the date unless that is today."""
    if match := _RESET.search(text):
        day, year, clock, half = match.groups()
        date = f"{day} {year}" if day else f"{datetime.now():%b %d %Y}"
        with suppress(ValueError, OverflowError):
            return datetime.strptime(f"{date} {clock} {half}", "%b %d %Y %I:%M %p").timestamp()
    return None
