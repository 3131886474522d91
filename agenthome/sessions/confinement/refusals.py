"""Telling from a command's output that a sandbox stopped it, and which setting would allow it.

A program reports such a refusal in its own words, as it would any other error. So this is a guess,
which only ever goes into a report.
"""

import re

from agenthome.sessions.runtimes.base import ConfinedBy
from agenthome.util.text import cut

_END_OF_OUTPUT = 20_000
# What these print is the text of files, which may be about anything.
_ONLY_READS = re.compile(
    r"(?i)(read\w*|grep|glob):"
    r"|(\w+: )?(cat|head|tail|grep|rg|nl|sed -n|git (diff|show|log)) [^>;&]*$"
)
_WRITE = r"read-only file system|\berofs\b|deny(\(\d+\))? file-write"
_REFUSED_PATH = (
    r"""(/[^\s'":]+)'?: Read-only file system"""
    r"|[Rr]ead-only file system[:,\w ]{0,12}'(/[^']+)"
)
_HOST = (
    r"blocked by network allowlist|deny network-outbound|not on the allowlist|blocked-by-allowlist"
    r"|tunnel (connection )?failed\W+(response )?403"
)
_LOCALHOST = r"(localhost|127\.0\.0\.1)"
_NO_ANSWER = r"(connection refused|econnrefused|(could not|couldn't|failed to) connect)"
_THIS_MACHINE = (
    rf"{_LOCALHOST}.{{0,200}}{_NO_ANSWER}|{_NO_ANSWER}.{{0,200}}{_LOCALHOST}|\[errno 111\]"
    r"|connect to the docker|socket\.socket.{0,200}not permitted|listen eperm"
)


def remedy(call: str, output: str, confined_by: ConfinedBy | None) -> str | None:
    if confined_by in (None, "host") or _ONLY_READS.match(call):
        return None
    end = " ".join(output[-_END_OF_OUTPUT:].lower().split())
    if confined_by == "runtime" and re.search(_HOST, end):
        return "to reach that host, list it in `sandbox.domains`"
    if re.search(_WRITE, end):
        found = re.search(_REFUSED_PATH, output[-_END_OF_OUTPUT:])
        path = cut(found[1] or found[2], 60) if found else "somewhere"
        return f"it could not write {path}; if it should, see `sandbox.write`"
    if confined_by == "runtime" and re.search(_THIS_MACHINE, end):
        return 'to reach this machine\'s own ports and sockets, set `sandbox.domains = ["*"]`'
    return None
