"""The error classes, one for each exit status. Every error gives a cause and a next step."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import TypeVar

K = TypeVar("K")


class Fault(Enum):
    WORK = auto()
    """The agent's work must change."""
    TEAM = auto()
    """No change to that work would help: the settings, a lock, main or a person is in the way."""
    PASSING = auto()
    """The same call may well succeed later."""
    UNKNOWN = auto()


# By code, the errors whose fault is not the usual one for their class.
_FAULTS = {
    Fault.WORK: ("uncommitted", "off_branch", "carries_others_work", "nothing_to_submit"),
    Fault.TEAM: (
        *("untrusted", "not_allowed", "workspace_missing", "workspace_changed"),
        *("review_required", "tests_changed", "message_refused", "unsigned_commit"),
        "main_is_red",
    ),
    Fault.PASSING: (
        *("locked", "main_moving", "interrupted", "git_failed", "tmux_failed", "invalid_file"),
        *("remote_failed", "forge_down", "rate_limited", "not_confirmed"),
        *("host_unreachable", "link_lost", "host_failed", "host_stopped", "pod_not_started"),
    ),
}


class AgenthomeError(Exception):
    """`code` is a stable identifier, `message` gives the cause, and `hint` the next step."""

    exit_code = 4
    fault = Fault.UNKNOWN

    def __init__(self, code: str, message: str, hint: str, **details: object) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = without_credentials(message)
        self.details = details
        self.fault = next((f for f, codes in _FAULTS.items() if code in codes), self.fault)
        self.advice = hint
        self.aftermath = ""
        """The state that the failure left things in. A caller that cleans up replaces it."""

    @property
    def hint(self) -> str:
        return f"{self.aftermath} {self.advice}" if self.aftermath else self.advice

    @hint.setter
    def hint(self, text: str) -> None:
        self.aftermath, self.advice = "", text

    @property
    def with_hint(self) -> str:
        return f"{self.message}. {self.hint}"

    def __str__(self) -> str:
        return self.message

    def as_data(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "hint": self.hint}


class CheckError(AgenthomeError):
    """A check ran and did not pass."""

    exit_code = 1
    fault = Fault.WORK


class InputError(AgenthomeError):
    """Bad usage or input."""

    exit_code = 2


class RefusedError(AgenthomeError):
    """Refused, to protect work or isolation. Nothing changed, unless the hint says otherwise."""

    exit_code = 3


class FailedError(AgenthomeError):
    """Git, a hook or the disk failed."""

    exit_code = 4


@contextmanager
def disk_errors() -> Iterator[None]:
    """Convert an OSError to a FailedError."""
    try:
        yield
    except OSError as error:
        path = error.filename
        where = f": {os.fsdecode(path)}" if isinstance(path, str | bytes | os.PathLike) else ""
        raise FailedError(
            "disk_failed",
            f"{error.strerror or error}{where}",
            "Fix this error, then run the same command again.",
        ) from error


@contextmanager
def collecting(errors: dict[K, AgenthomeError], key: K) -> Iterator[None]:
    """Keep an error under `key`, so that the rest of a batch goes on."""
    try:
        with disk_errors():
            yield
    except AgenthomeError as error:
        errors[key] = error


def combined(
    errors: Sequence[tuple[str, AgenthomeError]], verb: str, key: str, **done: Sequence[object]
) -> AgenthomeError:
    """One error for a batch in which some agents failed: the first, extended to name them all.

    `errors` has each agent's name with its error. Agents of two repos can have the same name.
    The details list each failure under `key`, and have `done`, the results of the others.
    """
    _, first = errors[0]
    failures = tuple({"agent": name, **error.as_data()} for name, error in errors)
    first.details |= {key: failures, **done}
    if len(errors) > 1 or any(done.values()):
        names = short_list((name for name, _ in errors), 20)
        causes = "; ".join(dict.fromkeys(error.message for _, error in errors))
        hints = " ".join(dict.fromkeys(error.hint for _, error in errors))
        first.message, first.hint = f"cannot {verb} {names}: {causes}", hints
    return first


def short_list(items: Iterable[object], most: int = 5, *, between: str = ", ") -> str:
    """List the first few items and count the rest, to keep a message on one line."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return between.join(names[:most]) + rest


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """A hint that suggests the known word closest to a misspelt one."""
    import difflib

    matches = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean '{matches[0]}'?" if matches else otherwise


def invalid_file(
    where: object, why: str, hint: str = "Fix the file, then try again."
) -> InputError:
    return InputError("invalid_file", f"{where}: {why}", hint)


def without_credentials(text: str) -> str:
    """Hide the user and password in every HTTP URL; either one can be a token."""
    return re.sub(r"(https?://)[^/\s]+@", r"\1***@", text)
