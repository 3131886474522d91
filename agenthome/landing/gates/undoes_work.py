"""The gate on work that takes back a change which reached main after its agent started."""

from agenthome.errors import CheckError, short_list
from agenthome.git import history, merged_work, refs, trees, undone
from agenthome.git.history import Edit
from agenthome.git.status import SUBMODULE
from agenthome.landing.candidate import Candidate
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import lands, reviews, task_store
from agenthome.project.store.lands import Revert
from agenthome.results.tasks import Finding
from agenthome.util.text import cut
from agenthome.util.value import Value


class Undone(Value):
    """A commit of main, and the paths in which the work takes it back."""

    commit: str
    subject: str
    paths: tuple[str, ...]
    has_submodule: bool

    def __str__(self) -> str:
        return f'{self.commit[:10]} "{cut(self.subject, 60)}" in {short_list(self.paths)}'


def find(agent: Agent, tip: str, main: str, result: str) -> list[Undone]:
    """What main would lose by moving to `result`, its merge with `tip`. Oldest first."""
    lost = _find(agent, tip, main, result)
    for revert in lands.reverts(agent.context) if lost else ():
        if agent.id in revert.given_to:
            excused = _coming_with_work(agent, revert, lost)
            lost = [change for change in lost if change not in excused]
    return lost


def _find(agent: Agent, tip: str, main: str, result: str) -> list[Undone]:
    repo, base = agent.repo, agent.checkout.base
    if main in (base, result):
        return []
    # A merge keeps every commit of main that the branch has not taken in.
    forks = refs.merge_bases(repo, main, tip)
    if forks == [base]:
        return []
    taken_in = [*forks, f"^{base}", *(f"^{commit}" for commit in _task_starts(agent, main))]
    paths = [change.path for change in trees.changes(repo, main, result)]
    if not paths or not history.commits(repo, taken_in, paths):
        return []
    agent.site.share("merge", result)
    return _find_at_site(agent, tip, main, result, taken_in)


def _coming_with_work(agent: Agent, revert: Revert, lost: list[Undone]) -> list[Undone]:
    """Reverted work undoes its revert when it lands again, and often what came between the two.

    That excuses what the work undoes as it was given back, and nothing that its fix undoes.
    """
    repo, undone_at, given = agent.repo, str(revert.undone_at), revert.reapplies[agent.id]
    between = [
        change
        for change in lost
        if set(change.paths) <= set(revert.paths)
        and refs.is_ancestor(repo, change.commit, undone_at)
        and not refs.is_ancestor(repo, change.commit, revert.land.before)
    ]
    # Work that was given back on top of a forge's copy of the revert cannot be tried by itself.
    if not between or refs.resolve(repo, f"{given}^") != undone_at:
        return between
    by_itself = {c.commit: set(c.paths) for c in _find(agent, given, undone_at, given)}
    if not revert.was_by_hand:
        by_itself[revert.commit] = set(revert.paths)
    return [c for c in between if set(c.paths) <= by_itself.get(c.commit, set())]


def _task_starts(agent: Agent, main: str) -> list[str]:
    """An agent starts again with each task that it gets while it has no unlanded work."""
    assignment = task_store.open_assignment(agent)
    if assignment is None:
        return []
    earlier = (task.attempt_by(agent.name).baseline for task in assignment.earlier)
    starts = (baseline.revision for baseline in (*earlier, assignment.baseline) if baseline)
    return [start for start in starts if start and merged_work.is_merged(agent.repo, start, main)]


@at_site
def _find_at_site(
    agent: Agent, tip: str, main: str, result: str, taken_in: list[str]
) -> list[Undone]:
    """Only the reflog there knows what the branch was before a rebase or a reset."""
    repo = agent.repo
    reflog = history.reflog(repo, refs.HEADS + agent.checkout.branch)
    former_tips = [entry.commit for entry in reflog]
    unlanded = history.parents_since(repo, [tip, *former_tips], main)
    # What the agent had already when it wrote work that has landed is no news to it.
    own = (e.commit for e in reflog if e.action.startswith("commit") and e.commit not in unlanded)
    work = history.edits(repo, [f"{result} {main}"])
    paths = {edit.path for edit in work if not _moves_submodule_forward(agent, edit)}
    listed = history.commits(repo, [*taken_in, *(f"^{commit}" for commit in own)], paths)
    by_others = {c.id: c for c in listed if c.author != agent.record.author_email}
    landed = history.edits(repo, by_others, paths)
    branch = undone.Branch(tip, result, reflog, unlanded)
    lost: dict[str, list[Edit]] = {}
    for edit in sorted(undone.Search(repo, main, branch, work, landed).undone()):
        lost.setdefault(edit.commit, []).append(edit)
    return [
        _summary(by_others[commit], lost[commit])
        for commit in reversed(by_others)
        if commit in lost
    ]


def _summary(commit: history.Commit, edits: list[Edit]) -> Undone:
    has_submodule = any(edit.new.mode == SUBMODULE for edit in edits)
    return Undone(commit.id, commit.subject, tuple(edit.path for edit in edits), has_submodule)


def _moves_submodule_forward(agent: Agent, edit: Edit) -> bool:
    clone = agent.worktree / edit.path
    if not (edit.old.mode == edit.new.mode == SUBMODULE and (clone / ".git").exists()):
        return False
    return refs.is_ancestor(clone, edit.old.id, edit.new.id)


def _check(merged: Candidate) -> None:
    agent, name, main = merged.agent, merged.agent.name, merged.branch_name
    lost = find(agent, merged.commit, merged.main, merged.result)
    if not lost or reviews.is_approved(agent, merged.commit):
        return
    commits = [change.commit for change in lost]
    paths = sorted({path for change in lost for path in change.paths})
    # Of a commit that is only partly undone, git applies just the part that is missing.
    repair = f"git cherry-pick {' '.join(commit[:10] for commit in commits)}"
    if any(change.has_submodule for change in lost):
        repair += " && git submodule update --init"
    what = f"undoes {main}'s {short_list(lost, between='; ')}"
    for_agent = (
        f"Your work {what}. If your task calls for that, ask for an approval: "
        f'`agenthome task block --reason "why"`. If not, run `{repair}`, '
        f"and keep {main}'s change in any conflict."
    )
    raise CheckError(
        "undoes_work",
        f"{name}'s work {what}",
        f"If that is meant, run `agenthome review approve {name}`. "
        f"If not, have {name} run `{repair}`.",
        finding=Finding("land", False, for_agent),
        commits=commits,
        paths=paths,
    )


GATE = Gate(on_merge=_check)
