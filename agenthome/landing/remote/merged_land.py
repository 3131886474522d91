"""Recording a merged pull request as a land, so that it can be reverted."""

from itertools import takewhile

from agenthome.agents.archive import catalog
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.landing.commits import wording, write
from agenthome.landing.commits.write import Commit
from agenthome.project.context import Context
from agenthome.project.store import lands, submissions
from agenthome.project.store.records import Record
from agenthome.project.store.submissions import Submission
from agenthome.project.task import Task
from agenthome.util.text import now


def record(
    context: Context, submission: Submission, tasks: list[Task], branch: str, merged_as: str | None
) -> None:
    """`merged_as` is the commit that the forge names. Without one, the submitted change counts."""
    author, commit = _author(context, submission), str(submission.commit)
    fork = submission.merge_base
    if not (author and fork):
        return
    work = write.read(context.repo, commit, f"^{fork}")
    before, after = fork, commit
    if merged_as and merged_as != commit:
        before, after = _before(context, merged_as, work), merged_as
    ids = tuple(task.id for task in tasks)
    purpose = wording.purpose(wording.goals(context, tasks), work)
    if all(land.after != after for land in lands.newest_first(context)):
        land = lands.Land(
            lands.new_id(), now(), author, ids, purpose, branch, before, after, commit
        )
        lands.save(context, land)


def _author(context: Context, submission: Submission) -> Record | None:
    if agent := submissions.live_agent(context, submission):
        return agent.record
    retired = (archive.record for archive in catalog.scan(context, submission.agent)[0])
    return next((record for record in retired if record.id == submission.agent_id), None)


def _before(context: Context, merged_as: str, work: list[Commit]) -> str:
    """A merge or a squash is one commit. A rebase has a copy of each, with its author and time."""
    originals = {f"{commit.author.email} {commit.author.date} {commit.subject}" for commit in work}
    log = ("log", "--first-parent", f"-{len(work)}", "--date=raw", "--format=%ae %ad %s")
    latest = git(context.repo, *log, merged_as, "--").lines
    copies = len(list(takewhile(originals.__contains__, latest)))
    return str(refs.resolve(context.repo, f"{merged_as}~{max(copies, 1)}"))
