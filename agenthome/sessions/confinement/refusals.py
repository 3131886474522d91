"""Telling from a command's output that a sandbox stopped it, and which setting would allow it.

A program reports such a refusal only in its own words, as it would any other error.
"""

import re

_ANY_HOST = '`sandbox.domains = ["*"]`'
_LOCALHOST = r"(localhost|127\.0\.0\.1|::1)"
_NO_ANSWER = r"(connection refused|econnrefused|errno 111|(could ?n.t|could not|failed to) connect)"
_SETTINGS = {
    r"blocked by network allowlist|deny network-outbound|not on the allowlist"
    r"|blocked-by-allowlist|tunnel (connection )?failed\W+(response )?403": (
        "to reach that host, list it in `sandbox.domains`"
    ),
    r"read-only file system|\berofs\b|deny(\(\d+\))? file-write": (
        "to write there, list the path in `sandbox.write`"
    ),
    rf"{_LOCALHOST}.{{0,200}}{_NO_ANSWER}|{_NO_ANSWER}.{{0,200}}{_LOCALHOST}"
    r"|(docker daemon|docker api|docker\.sock)|(socket|listen).{0,200}(not permitted|eperm)": (
        f"to reach this machine's own ports and sockets, set {_ANY_HOST}"
    ),
}
_END_OF_OUTPUT = 20_000


def remedy(output: str) -> str | None:
    end = output[-_END_OF_OUTPUT:].lower()
    return next((text for sign, text in _SETTINGS.items() if re.search(sign, end, re.DOTALL)), None)
