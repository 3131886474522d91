"""`review request`, `approve` and `reject`. Each is about one exact commit."""

from contextlib import suppress

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, FailedError, InputError, RefusedError, short_list
from agenthome.git import merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.guard.lease import violations
from agenthome.landing import diff
from agenthome.landing.delivery import read_delivery
from agenthome.landing.evidence import recognise
from agenthome.landing.gates import undoes_work
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, locks, reviews, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.reviews import Decision, ReviewRequest
from agenthome.project.task import Signal, Task, TaskSpec
from agenthome.results.landing import Review
from agenthome.tasks import assign, close, feedback, observe
from agenthome.util import files
from agenthome.util.text import block, code, now

_MAX_NOTE = 10_000


def request(context: Context, name: str, by: str, part_of: Task | None = None) -> Review:
    """Ask for a review: a task of its own, unless a run has made it an attempt at the author's."""
    author, reviewer = health.load_healthy(context, name), health.load_healthy(context, by)
    permissions.require(context, Permission.REQUEST_REVIEW)
    _refuse_own_work(author, reviewer)
    commit = read_delivery(author).commit
    if merged_work.is_merged(context.repo, commit, author.target_tip()):
        message = f"{author.name} has no commits that {author.target_branch} lacks"
        raise InputError("nothing_to_review", message, "Ask again when it has committed its work.")
    reviewer.site.share("review", commit)
    reviewer.site.update()
    earlier = reviews.request_of(reviewer)
    has_answered = earlier is not None and not task_store.needs_agent(reviewer)
    is_same = earlier is not None and (earlier.author_id, earlier.commit) == (author.id, commit)
    if has_answered or not is_same:
        if earlier and earlier.author_id == author.id and not has_answered:
            close.cancel(context, by)  # The author has replaced that commit.
        spec = TaskSpec(f"Review {author.name}'s commit {commit[:10]}")
        notes = _instructions(author, commit)
        task = assign.give(context, by, part_of or assign.new_task(reviewer, spec), spec, notes)
        baseline = task.attempt_by(reviewer.name).baseline
        assert baseline
        reviews.save_request(reviewer, ReviewRequest(author.id, commit, baseline.key, author.name))
        _log(author, EventKind.REVIEW_ASKED, f"{commit[:10]}, by {reviewer.name}")
    return Review(author.name, commit, reviewer.name, "requested")


def decide(context: Context, name: str, note: str, given: str | None, *, approved: bool) -> Review:
    """Approve or reject. `given` is the commit that the caller says it has read."""
    if len(note) > _MAX_NOTE or not (approved or note.strip()):
        hint = "Say what is wrong, and where. Put any details in a file in reports/."
        raise InputError("usage", f"the note must have 1 to {_MAX_NOTE:,} characters", hint)
    note, reviewer = context.masked(note.replace("\0", "").strip()), context.caller.agent
    asked = reviews.request_of(reviewer) if reviewer else None
    is_named = asked and str(asked.author).lower() == name.lower()
    if reviewer and asked and is_named and task_store.has_only_copies(reviewer):
        return _decide_away_from_lead(reviewer, asked, note, given, approved=approved)
    author = context.agent(name)
    if reviewer:
        _refuse_own_work(author, reviewer)
        asked = asked if asked and asked.author_id == author.id else None
    if asked is None:
        permissions.require(context, Permission.REVIEW_UNASKED)
    commit = _commit_in_question(author, asked, given)
    by = reviewer.name if reviewer else None
    decision = Decision(now(), commit, by, approved, note)
    reviews.save(author, reviewer, decision)
    result = Review(author.name, commit, by, decision.verdict, note)
    if events.is_writable(context):  # From a sandbox, a rejection goes back at the next land.
        summary = f"{commit[:10]}, by {by or 'a person'}: {note}".removesuffix(": ")
        _log(author, EventKind(result.verdict), summary)
        if approved:
            _take_back_rejections(author)
        else:
            _send_back(author, decision)
    if reviewer and asked:
        _deliver(reviewer, asked, result)
    elif approved:  # A reviewer's task has said this.
        _warn_of_undone_work(author, commit)
    return result


def _warn_of_undone_work(author: Agent, commit: str) -> None:
    with suppress(AgenthomeError):  # Its host may be down, and the approval stands.
        if undone := undoes_work.find(author, commit, _fork(author, commit), commit):
            author.warn(f"this approval also lets it undo {short_list(undone, between='; ')}")


def _decide_away_from_lead(
    reviewer: Agent, asked: ReviewRequest, note: str, given: str | None, *, approved: bool
) -> Review:
    if given and refs.resolve_user_input(reviewer.worktree, given) != asked.commit:
        message = f"'{given}' is not the commit under review, {asked.commit[:10]}"
        raise InputError("unknown_commit", message, "Check --commit, or leave it out.")
    decision = Decision(now(), asked.commit, reviewer.name, approved, note)
    reviews.leave_for_lead(reviewer, asked.author_id, decision)
    result = Review(str(asked.author), asked.commit, reviewer.name, decision.verdict, note)
    _deliver(reviewer, asked, result)
    return result


def _log(author: Agent, kind: EventKind, message: str) -> None:
    assignment = task_store.open_assignment(author)
    events.append_for(author, kind, message, assignment.task.id if assignment else None)


def _send_back(author: Agent, decision: Decision) -> None:
    context, commit = author.context, decision.commit
    # A land that is under way holds this lock until it has seen the rejection, or has moved main.
    with locks.agent(context, author.name, "rejecting the work of", locks.time_for_a_land(context)):
        if merged_work.is_merged(context.repo, commit, author.target_tip()):
            message = f"the commit {commit[:10]} is already on {author.target_branch}"
            raise RefusedError("already_landed", message, "Assign a task to fix or revert it.")
        author = health.load_healthy(context, author.name)
        feedback.fail(author, [decision.finding], is_rejection=True)


def _take_back_rejections(author: Agent) -> None:
    assignment = task_store.open_assignment(author)
    verdict = assignment.attempt.verdict if assignment else None
    if verdict and verdict.is_rejection and not reviews.rejection(author, diff.branch_tip(author)):
        timeout = locks.time_for_a_land(author.context)
        with locks.agent(author.context, author.name, "approving the work of", timeout):
            feedback.take_back_rejections(author)


def _refuse_own_work(author: Agent, reviewer: Agent) -> None:
    if author.id == reviewer.id:
        message = f"{author.name} cannot review its own work"
        raise RefusedError("own_work", message, "Another agent, or a person, must review it.")


def _commit_in_question(author: Agent, asked: ReviewRequest | None, given: str | None) -> str:
    """The commit that was named, or that a review was asked of, or else the branch's tip."""
    if not asked:  # An asked reviewer has its commit, even if the author's site is down.
        try:
            diff.fetch_branch(author)
        except FailedError as error:
            if given is None:
                raise
            author.warn(error.message)
    tip = diff.branch_tip(author)
    if given is None:
        asked = asked or _unanswered_request(author)
        commit = asked.commit if asked else tip
    else:
        commit = _named_commit(author, given, tip)
    if commit != tip:
        author.warn(f"this is about {commit[:10]}, but its branch is now at {tip[:10]}")
    return commit


def _named_commit(author: Agent, given: str, tip: str) -> str:
    """Resolve `--commit`. For an agent, `HEAD` is that of its own worktree."""
    context, repo, main = author.context, author.repo, author.target_tip()
    where = context.caller.agent.worktree if context.caller.agent else context.place.checkout
    commit = refs.resolve_user_input(where or repo, given)
    if commit and refs.is_ancestor(repo, commit, tip) and not refs.is_ancestor(repo, commit, main):
        return commit
    if refs.is_ancestor(repo, tip, main):
        message = f"{author.name} has no unlanded commits"
        raise InputError("unknown_commit", message, "Review its work once it has committed some.")
    message = f"'{given}' is not one of {author.name}'s unlanded commits"
    raise InputError("unknown_commit", message, "Check --commit, or leave it out.")


def _unanswered_request(author: Agent) -> ReviewRequest | None:
    decided = {decision.commit for decision in reviews.decisions(author)}
    for agent in author.context.agents():
        asked = reviews.request_of(agent)
        if asked and asked.author_id == author.id and asked.commit not in decided:
            return asked
    return None


def _deliver(reviewer: Agent, asked: ReviewRequest, result: Review) -> None:
    """The verdict is the reviewer's delivery, so it needs no `task done`."""
    summary = f"{result.verdict.capitalize()} {result.agent}'s commit {result.commit[:10]}"
    path = reviewer.home / "reports" / f"verdict-{result.agent}-{result.commit[:10]}.md"
    files.write(path, f"# {summary}\n\n{block(result.note)}\n" if result.note else f"# {summary}\n")
    if reviewer.has_worktree and health.is_only_visiting(reviewer):
        # Its next task needs it on its own branch. Git refuses if that would overwrite an edit.
        git(reviewer.worktree, "switch", "--quiet", reviewer.checkout.branch, check=False)
    task = observe.require_open(reviewer).task
    task_store.save_signal(reviewer, Signal(asked.task, now(), None, summary))
    events.append_signal(reviewer, EventKind.DELIVERED, task.id, summary)


def _fork(author: Agent, commit: str) -> str:
    main = merged_work.main_for(author.repo, commit, author.target_tip())
    return violations.fork_point(author.repo, main, commit)


def _instructions(author: Agent, commit: str) -> list[str]:
    fork = _fork(author, commit)
    sections = [
        "## What to review",
        f"Review exactly the commit {code(commit)}, whatever {code(author.name)} commits later. "
        "From your own worktree, read it and run it with:",
        block(f"git diff {fork} {commit}\ngit switch --detach {commit}"),
    ]
    if assignment := task_store.open_assignment(author):
        sections += ["Its author had this task:", block(assignment.spec.goal)]
        if assignment.checks:
            sections += ["That task's checks are:", *map(block, assignment.checks)]
        if assignment.signal and assignment.signal.note:
            sections += ["Its author says, unverified:", block(assignment.signal.note)]
    edited = (c.path for c in trees.changes(author.repo, fork, commit) if c.kind != "A")
    failed = reviews.changed_tests(author, commit)
    if tests := sorted({*filter(recognise.is_about_tests, edited), *failed}):
        sections += [
            f"It changes these tests{', and fails them as they are on main' if failed else ''}. "
            "Approve it only if its task calls for that, and not if they were weakened:",
            block("\n".join(tests[:100])),
        ]
    if undone := undoes_work.find(author, commit, fork, commit):
        sections += [
            "It undoes these changes, which reached main after its author started. An approval "
            "lets that through, so approve it only if its task calls for that:",
            block("\n".join(map(str, undone[:100]))),
        ]
    if author.context.settings.land.prove:
        sections.append(
            "A change to code needs a test that fails without it. An approval lifts that rule, so "
            "approve one with no such test only if it cannot have one."
        )
    return [
        *sections,
        "## Your verdict",
        "Switch back to your own branch, and run one of these. That finishes this task, so you "
        "need not run `task done`. The author gets a rejection's note and nothing else.",
        block(
            f"agenthome review approve {author.name}\n"
            f'agenthome review reject {author.name} --note "what is wrong, and where"'
        ),
    ]
