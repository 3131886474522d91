"""Judging CI as the forge does, and explaining its failures to an agent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from agenthome.errors import FailedError
from agenthome.landing.remote import job_log, outside_text
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.gaps import Gaps
from agenthome.landing.remote.forge.shapes import CiResult, Pull
from agenthome.project.context import Context
from agenthome.results.tasks import Finding
from agenthome.util.text import cut

_RULES = "the required checks"
_MAX_CHECKS, _MAX_LOGS, _ROOM_FOR_LOGS = 10, 5, 20_000


class CiVerdict:
    """If the branch requires no check, every check counts."""

    def __init__(self, context: Context, forge: ForgeClient, pull: Pull, gaps: Gaps) -> None:
        self._context, self._forge, self._pull = context, forge, pull
        self._commit = pull.head.sha
        required: tuple[str, ...] = ()
        with gaps.reading(_RULES):
            required = forge.rules(pull.base.ref).checks
        self._has_rules = _RULES not in gaps
        results = forge.checks(self._commit, gaps)
        is_whole = gaps.keys() <= {_RULES}
        self.has_required = bool(required)
        self._counted = [r for r in results if not required or self._is_any(required, r)]
        self._optional = [r for r in results if r.result == "failed" and r not in self._counted]
        missing = [name for name in required if not any(forge.is_named(name, r) for r in results)]
        self._is_unknown = not is_whole and bool(missing or not required)
        self.missing = tuple(missing) if is_whole else ()

    def _is_any(self, required: Sequence[str], check: CiResult) -> bool:
        return any(self._forge.is_named(name, check) for name in required)

    @property
    def overall(self) -> Literal["none", "pending", "passed", "failed", "unknown"]:
        results = {check.result for check in self._counted}
        if "failed" in results:
            return "failed"
        if results & {"pending", "stalled"} or self.missing:
            return "pending"
        if self._is_unknown:
            return "unknown"
        return "passed" if results else "none"

    @property
    def stalled(self) -> list[str]:
        """The checks that need a person, once no other is running."""
        if any(check.result in ("pending", "failed") for check in self._counted):
            return []
        return [cut(check.name, 100) for check in self._counted if check.result == "stalled"]

    @property
    def optional_failures(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cut(check.name, 100) for check in self._optional))

    @property
    def failures(self) -> dict[str, Finding]:
        """While the rules cannot be read, each may be optional, and waits for the next pull."""
        failed = self._failed() if self._has_rules else []
        return {f"check {self._commit} {check.name}": self._finding(check) for check in failed}

    def with_logs(self, findings: Sequence[Finding]) -> list[Finding]:
        """Add its log to each of the findings that is a failed check.

        Optional checks then come too, since a required one may only sum up the others.
        """
        by_finding = {self._finding(check): check for check in self._failed()}
        failed = [by_finding[finding] for finding in findings if finding in by_finding]
        checks = [*failed, *self._optional][:_MAX_CHECKS] if failed else []
        room = min(outside_text.MAX_QUOTED, _ROOM_FOR_LOGS // min(len(checks) or 1, _MAX_LOGS))
        explained = [self._with_log(check, room) for check in checks[:_MAX_LOGS]]
        explained += map(self._finding, checks[_MAX_LOGS:])
        return explained + [finding for finding in findings if finding not in by_finding]

    def _with_log(self, check: CiResult, room: int) -> Finding:
        context, finding = self._context, self._finding(check)
        try:
            log = self._forge.log(self._pull, check)
        except FailedError as error:
            context.warn(f"the log of {check.name} cannot be read: {error.with_hint}")
            return replace(finding, quoted=f"{finding.quoted}\nIts log could not be read.".strip())
        if not log:
            return finding
        excerpt = job_log.excerpt(log, room, context.masked)
        return replace(finding, quoted=f"{finding.quoted}\n\n{excerpt}".strip())

    def _failed(self) -> list[CiResult]:
        return [check for check in self._counted if check.result == "failed"]

    def _finding(self, check: CiResult) -> Finding:
        name = cut(check.name, 100) + (", which is optional," if check in self._optional else "")
        detail = f"{name} failed on {self._commit[:10]}"
        return Finding("CI", False, detail, outside_text.quoted(self._context, check.details))
