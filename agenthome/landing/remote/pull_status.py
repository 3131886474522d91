"""`PullStatus`: all that the forge says of one pull request."""

from collections.abc import Collection
from contextlib import suppress

from agenthome.errors import FailedError, short_list
from agenthome.landing.remote.ci import CiVerdict
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.gaps import Gaps
from agenthome.landing.remote.forge.shapes import Pull
from agenthome.landing.remote.remarks import REVIEWS, Remarks
from agenthome.project.context import Context
from agenthome.project.store.submissions import Submission
from agenthome.results.pull_request import PullRequest
from agenthome.results.tasks import Finding
from agenthome.util.value import Value


class PullStatus(Value):
    forge: ForgeClient
    pull: Pull
    ci: CiVerdict
    changes_requested: bool
    remarks: dict[str, Finding]
    gaps: Gaps

    @property
    def failures(self) -> dict[str, Finding]:
        """The reasons to send it back, by a key that is the same each time that one is read."""
        return self.ci.failures | self.remarks

    @property
    def has_all_reviews(self) -> bool:
        return REVIEWS not in self.gaps

    def with_merge(self) -> "PullStatus":
        """Read the pull request again, in case it has been merged since."""
        with suppress(FailedError):
            if (pull := self.forge.read(self.pull.number)).outcome == "merged":
                return self.replace(pull=pull)
        return self

    def warn_of_gaps(self, context: Context, known: Collection[str] = ()) -> None:
        for what, error in self.gaps.items():
            if what not in known:
                context.warn(f"{what} cannot be read: {error.with_hint}")

    def summary(self, submission: Submission | None = None) -> PullRequest:
        pull, auto = self.pull, submission.active_auto_merge if submission else None
        return PullRequest(
            pull.number,
            pull.html_url,
            pull.outcome,
            self.ci.overall,
            pull.draft,
            self.changes_requested,
            missing_checks=self.ci.missing,
            optional_failures=self.ci.optional_failures,
            auto_merge=auto is not None and auto.state != "withdrawn",
            blocked_by=auto.blocked_by if auto and pull.outcome == "open" else None,
        )


def read(
    context: Context, forge: ForgeClient, pull: Pull, submission: Submission | None = None
) -> PullStatus:
    """A request that fails leaves a gap, and the rest still stands."""
    gaps, reported = Gaps(), submission.reported if submission else ()
    ci = CiVerdict(context, forge, pull, gaps)
    team_only = bool(submission and submission.active_auto_merge)
    remarks = Remarks(context, forge, pull, gaps, team_only=team_only)
    findings = remarks.findings(reported)
    if outsiders := short_list(sorted(remarks.outsiders)):
        context.warn(
            f"{pull.html_url} merges by itself, so its agent is not told what people from outside "
            f"the project wrote: {outsiders}"
        )
    return PullStatus(forge, pull, ci, bool(remarks.requests), findings, gaps)
