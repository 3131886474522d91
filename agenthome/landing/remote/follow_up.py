"""Acting on what became of one submission: closing its tasks, or sending it back to its agent."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Literal

from agenthome.agents.workspace import health
from agenthome.errors import RefusedError, short_list
from agenthome.git import merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing import outcome
from agenthome.landing.diff import branch_tip
from agenthome.landing.evidence import note
from agenthome.landing.remote import merged_land, remote_branch
from agenthome.landing.remote.forge import transfer
from agenthome.landing.remote.pull_status import PullStatus
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import events, locks, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import Submission
from agenthome.project.task import Task, TaskState
from agenthome.results.remotes import Tracked
from agenthome.results.tasks import Finding
from agenthome.tasks import assign, brief, close, feedback
from agenthome.util.text import count

_MAX_FINDINGS = 20

_Outcome = tuple[Literal["open", "landed", "sent_back", "waiting", "closed"], str]


def act_on(
    context: Context,
    remote: Upstream,
    main: str,
    submission: Submission,
    status: PullStatus | None,
    dry_run: bool,
) -> Tracked:
    """`main` is the remote's. With no `status`, git alone can tell of a merge or a conflict."""
    name = submission.agent
    with nullcontext() if dry_run else locks.agent(context, name, "following the pull request of"):
        new = submissions.reload(context, submission)
        result: _Outcome = ("landed" if new.landed else "open", "")
        if new == submission:  # If not, another command has been at it since the forge was asked.
            follow_up = _FollowUp(context, remote, main, submission, dry_run)
            result, new = follow_up.act(status), follow_up.submission
            if new != submission and not dry_run:
                submissions.save(context, new)
    return Tracked(name, new.task, new.branch, new.pull_request, *result)


class _FollowUp:
    """Its `submission` changes as it acts. The caller holds the agent's lock."""

    def __init__(
        self, context: Context, remote: Upstream, main: str, submission: Submission, dry_run: bool
    ) -> None:
        self.submission, self._commit = submission, str(submission.commit)
        self._context, self._repo = context, context.repo
        self._remote, self._main, self._dry_run = remote, main, dry_run
        self._agent = submissions.live_agent(context, submission)
        self._branch = submission.lands_on or context.main_branch

    def act(self, status: PullStatus | None) -> _Outcome:
        has_arrived = merged_work.is_merged(self._repo, self._commit, self._main)
        if status and has_arrived and status.pull.outcome == "open":
            status = status.with_merge()  # That happened between the poll and the fetch.
        before, pull, merged_as = self.submission, status.pull if status else None, None
        if self._agent:
            self._agent.site.update()
        if status:
            self.submission = before.replace(pull_request=status.summary(before))
        if pull and pull.outcome == "merged" and pull.merge_commit_sha:
            commit = refs.resolve(self._repo, pull.merge_commit_sha)
            merged_as = commit if commit and self._is_on_main(commit) else None
        if merged_as or has_arrived:
            self.submission, left_out = self.submission.replace(landed=True), self._left_out()
            if not self._dry_run:
                self._close_tasks(pull.html_url if pull else before.branch, merged_as)
            return "landed", left_out
        if pull and pull.outcome == "merged":
            return "open", f"it was merged into {pull.base.ref}, but is not on {self._remote}"
        if pull and pull.outcome == "closed":  # Whether to try again is for a lead to decide.
            if before.is_open and not self._dry_run:
                kind = EventKind.PULL_REQUEST_CLOSED
                events.append(self._context, kind, pull.html_url, before.agent, before.task)
            remedy = f"cancel its task, or run {self._submit_again()}"
            return "closed", f"not merged; {remedy}"
        return self._send_back(status)

    def _submit_again(self) -> str:
        name = self.submission.agent
        first = "" if self._agent else f"`agenthome team restore {name}` and "
        return f"{first}`agenthome submit {name}`"

    def _is_on_main(self, commit: str) -> bool:
        return refs.is_ancestor(self._repo, commit, self._main)

    def _agents_tip(self) -> str | None:
        """The tip of the agent's branch, if that still has the submitted commit."""
        tip = refs.tip(self._repo, self._agent.checkout.branch) if self._agent else None
        return tip if tip and refs.is_ancestor(self._repo, self._commit, tip) else None

    def _left_out(self) -> str:
        """A fix may have been made while the pull request was being merged."""
        tip, name = self._agents_tip() or self._commit, self.submission.agent
        newer = ("--no-merges", tip, "--not", self._commit, self._main, "--")
        later = git(self._repo, "rev-list", *newer)
        commits = count(len(later.lines), "newer commit")
        return f"{name} has {commits} that it lacks: {self._submit_again()}" if later.raw else ""

    def _close_tasks(self, where: str, merged_as: str | None) -> None:
        """`merged_as` is the commit on main that the forge says it was merged as."""
        context, agent, submission = self._context, self._agent, self.submission
        if merged_as and not self._is_on_main(self._commit):
            merged_work.remember(self._repo, submission.agent_id, self._commit, merged_as)
        if merged_as and merged_as != self._commit:
            note.copy(context, self._commit, merged_as)
        summary, tasks = f"{where} was merged", submissions.tasks_of(context, submission)
        merged_land.record(context, submission, tasks, self._branch, merged_as)
        name, current = submission.agent, task_store.open_assignment(agent) if agent else None
        for task in tasks:
            close.mark_landed(
                context, task, name, merged_as or self._main, summary, submission.evidence
            )
        if not tasks:
            events.append_once(context, EventKind.LANDED, summary, name, submission.task)
        if agent and not health.problems(agent):
            agent = agent.replace(landed=True).save()
            if current is None or submission.is_for(current.task.id):
                brief.follow_task(agent)
                tip, main = branch_tip(agent), agent.target_tip()
                if merged_work.is_merged(self._repo, tip, main):
                    outcome.follow_main(agent, tip, main)

    def _send_back(self, status: PullStatus | None) -> _Outcome:
        context, submission = self._context, self.submission
        pushed_to = remote_branch.remote_of(context, self._remote, submission)
        head = self._head(pushed_to, status)
        failures = (status.failures if status else {}) | self._conflict(head)
        task = next(reversed(submissions.tasks_of(context, submission)), None)
        new = [finding for key, finding in failures.items() if key not in submission.reported]
        if not new or (task and task.winner) or submissions.is_cancelled(context, submission):
            return "open", ""
        reasons = context.masked(short_list(dict.fromkeys(finding.detail for finding in new)))
        # This replaces the failure in the brief, so it repeats any that the agent is still fixing.
        verdict = task.attempt_by(submission.agent).verdict if task else None
        unfixed = failures.values() if verdict and verdict.failure else ()
        findings = list(dict.fromkeys([*new, *unfixed]))
        try:
            if not self._dry_run:
                agent = self._hand_back(task)
                findings = (status.ci.with_logs(findings) if status else findings)[:_MAX_FINDINGS]
                feedback.fail(agent, findings + self._catch_up(pushed_to, head, findings))
        except RefusedError as error:
            return "waiting", f"{reasons}; but {error.message}"
        reported = tuple(sorted({*submission.reported, *failures}))
        self.submission = self.submission.replace(reported=reported, is_sent_back=True)
        return "sent_back", reasons

    def _catch_up(self, pushed_to: Upstream, head: str, failed: list[Finding]) -> list[Finding]:
        """What the agent must merge, if the remote branch has more than it submitted."""
        repo, submission = self._repo, self.submission
        theirs = remote_branch.before_updates(repo, submission, head, self._main)
        if not refs.is_ancestor(repo, theirs, self._commit):
            command = remote_branch.catch_up_command(repo, pushed_to, submission, head)
            return [remote_branch.others_finding(command)]
        if theirs != head and any(finding.subject == "CI" for finding in failed):
            detail = f"CI ran with {self._branch} merged in; merge it too, to see the same"
            return [Finding("branch", False, detail)]
        return []

    def _head(self, pushed_to: Upstream, status: PullStatus | None) -> str:
        """The submitted commit, or the later one that someone else has pushed."""
        branch, ours = self.submission.branch, self.submission.pushed
        fetched = pushed_to.fetched_tip(self._repo, branch)
        # The fetch of main brings no branch of a fork, and none at all in a single-branch clone.
        if status and status.pull.head.sha not in (fetched, *ours):
            fetched = transfer.fetch_branch(self._context, pushed_to, self._agent, branch)
        return fetched if fetched and fetched not in ours else self._commit

    def _conflict(self, head: str) -> dict[str, Finding]:
        """Ask git. A forge looks for conflicts in the background, and may not have yet."""
        paths = trees.merge(self._repo, self._main, head).conflicts
        if self.submission.pull_request:
            summary = replace(self.submission.pull_request, conflicts=bool(paths))
            self.submission = self.submission.replace(pull_request=summary)
        # The agent may have merged main already, and only the next submit is missing.
        tip = self._agents_tip() if paths else None
        if not paths or (tip and not trees.merge(self._repo, self._main, tip).conflicts):
            return {}
        main, listed = self._branch, short_list(paths, 20)
        detail = f"it conflicts with {main} in {listed}; merge {main} into your branch"
        return {f"conflict {head}": Finding("conflict", False, detail)}

    def _hand_back(self, task: Task | None) -> Agent:
        agent, submission = self._agent, self.submission
        if agent is None:
            message = f"{submission.agent} has retired (`agenthome team restore` brings it back)"
            raise RefusedError("unknown_agent", message, "Restore it.")
        current = task_store.open_assignment(health.require_healthy(agent))
        if current and task is None:
            raise RefusedError("task_open", f"{agent.name} has gone on to a task", "Wait for it.")
        is_on_it = current is not None and submission.is_for(current.task.id)
        if current and is_on_it and current.state is TaskState.SUBMITTED:
            # A reset, or an assignment that was interrupted, moves the branch but keeps the task.
            is_on_it = not refs.is_ancestor(self._repo, branch_tip(agent), agent.target_tip())
        return assign.hand_back(agent, task, self._commit) if task and not is_on_it else agent
