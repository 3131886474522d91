"""Asking the forge about all the submitted work, with as few requests as will do."""

from contextlib import suppress

from agenthome.errors import AgenthomeError, FailedError, collecting
from agenthome.git import upstream
from agenthome.landing.remote import auto_merge, pull_request, pull_status
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.connect import Forge
from agenthome.landing.remote.forge.shapes import Pull
from agenthome.landing.remote.pull_status import PullStatus
from agenthome.project.context import Context
from agenthome.project.store import locks, submissions, task_store
from agenthome.project.store.submissions import Submission
from agenthome.results.progress import Event

# On GitHub, that is 900 of the 5,000 requests that a user has in an hour. Gitea has no limit.
_SECONDS_FOR_A_REQUEST = {"github": 4.0, "gitea": 0.25}


class Poll:
    def __init__(self, context: Context) -> None:
        self.statuses: dict[Submission, PullStatus | None] = {}
        """Of each submission that could be read. None if it has no pull request."""
        self.errors: dict[str, AgenthomeError] = {}
        self._context = context
        self._forge: Forge | None = None
        self._warned_of = set[str]()

    @property
    def rest_seconds(self) -> float:
        """How long to wait before the next poll, to keep within the rate limit."""
        if self._forge is None:
            return 0
        connection = self._forge.connection
        paced = connection.counted * _SECONDS_FOR_A_REQUEST[self._forge.kind]
        return max(paced, connection.seconds_to_wait)

    def run(self, *, dry_run: bool) -> None:
        context = self._context
        for client, followed in self._by_client().items():
            listed = _listed(client, followed)
            for submission in followed:
                context.emit(Event("step", f"read {submission.branch}", submission.agent))
                try:
                    self._read(client, submission, listed, dry_run=dry_run)
                except AgenthomeError as error:
                    self.errors[submission.agent] = error
                    # A server's error on one part of a pull request need not hit the others.
                    is_down = error.code == "forge_down" and submission not in self.statuses
                    if is_down or error.code == "rate_limited":  # More requests would not help.
                        return

    def _by_client(self) -> dict[ForgeClient | None, list[Submission]]:
        context, grouped = self._context, dict[ForgeClient | None, list[Submission]]()
        followed = [s for s in submissions.of_team(context) if _is_followed(context, s)]
        if followed:
            with collecting(self.errors, followed[0].agent):
                remote = upstream.require(context.git_config, context.main_branch).remote
                self._forge = connect.find(context, remote)
        for submission in () if self.errors else followed:
            with collecting(self.errors, submission.agent):
                client = pull_request.open_forge(context, self._forge, submission)
                grouped.setdefault(client, []).append(submission)
        return grouped

    def _read(
        self,
        client: ForgeClient | None,
        submission: Submission,
        listed: dict[int, Pull],
        *,
        dry_run: bool,
    ) -> None:
        context, known = self._context, submission.pull_request
        pull = None
        if client and known:
            pull = listed.get(known.number) or pull_request.read(client, submission, known)
        elif client and self._forge:
            pull = client.find(self._forge.head(submission.remote, submission.branch))
        if not (client and pull):
            self.statuses[submission] = None
            return
        status = pull_status.read(context, client, pull, submission)
        if submission.active_auto_merge and not dry_run:
            with collecting(self.errors, submission.agent):
                submission, status = self._advance(submission, status)
        self.statuses[submission] = status
        if errors := status.gaps.errors:
            raise errors[-1]
        status.warn_of_gaps(context, self._warned_of)
        self._warned_of.update(status.gaps)

    def _advance(self, submission: Submission, status: PullStatus) -> tuple[Submission, PullStatus]:
        """This comes before the fetch, so that the same `pull` sees a merge that it has made."""
        context = self._context
        with locks.agent(context, submission.agent, "merging the pull request of"):
            if submissions.reload(context, submission) != submission:
                return submission, status
            submission = auto_merge.advance(context, status, submission)
        if status.ci.overall in ("passed", "none") and not status.summary(submission).blocked_by:
            status = status.with_merge()
        return submission, status


def _listed(client: ForgeClient | None, followed: list[Submission]) -> dict[int, Pull]:
    """If the list fails, each pull request is read by itself, and has its own error."""
    with suppress(FailedError):
        if client:
            return client.open_pulls({s.pull_request.number for s in followed if s.pull_request})
    return {}


def _is_followed(context: Context, submission: Submission) -> bool:
    """A closed pull request may be reopened, so it is followed until its agent moves on."""
    if submission.landed or not submission.commit or submissions.is_cancelled(context, submission):
        return False
    if submission.is_open:
        return True
    agent = submissions.live_agent(context, submission)
    latest = task_store.open_assignment(agent) if agent else None
    return latest is not None and submission.is_for(latest.task.id)
