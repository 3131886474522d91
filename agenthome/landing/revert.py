"""`revert`: take a land off main with a new commit, through the same check as a land."""

from dataclasses import replace

from agenthome.errors import CheckError, InputError, RefusedError, did_you_mean, short_list
from agenthome.git import refs, trees
from agenthome.git.runner import MAX_PATHSPECS, git
from agenthome.landing import gates, main_checkout, reopen
from agenthome.landing.commits import wording, write
from agenthome.landing.evidence import checks
from agenthome.landing.land import MAX_TRIES, turn
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import lands, task_store
from agenthome.project.store.lands import Land, Revert
from agenthome.project.task import TaskState
from agenthome.results.landing import Reverted
from agenthome.tasks import observe
from agenthome.util.text import cut
from agenthome.util.value import Value

_MAX_REASON = 10_000


class RevertOptions(Value):
    reason: str = ""
    message: str | None = None
    no_check: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if len(self.reason) > _MAX_REASON or "\0" in self.reason:
            message = f"the reason must be text of at most {_MAX_REASON:,} characters"
            raise InputError("usage", message, "Say in a few lines what is wrong with the work.")
        write.check_given(self.message)


def revert(context: Context, what: str, options: RevertOptions) -> Reverted:
    permissions.require(context, Permission.REVERT)
    if not options.dry_run:
        main_checkout.recover_unless_running(context)
    land = find(context, what)
    with turn(context, [land.record.name], "reverting", dry_run=options.dry_run) as context:
        for _ in range(MAX_TRIES):
            gates.require_usable_settings(context, context.main_tip())
            if result := already_done(context, land, options) or _try(context, land, options):
                return with_named_task(what, result)
            context.note(f"{land.branch} moved, so the revert is checked again")
            context = context.reread()
    message = f"{land.branch} kept moving during the checks"
    raise RefusedError("main_moving", message, "Nothing was reverted. Run the same command again.")


def find(context: Context, what: str) -> Land:
    """The latest land of an agent or of a task, or the one that made a commit."""
    key, known = what.lower(), list(lands.newest_first(context))
    for land in known:
        names = (land.record.name.lower(), *map(str.lower, land.tasks))
        is_named = key in names or (len(key) >= 7 and land.after.startswith(key))
        if is_named and lands.is_on_branch(context, land.branch, land.after):
            if key == names[0]:
                _require_latest_work(context, land)
            return land
    words = (word for land in known for word in (land.record.name, *land.tasks) if word != what)
    hint = did_you_mean(what, words, "`agenthome events` shows what has landed.")
    if (task := task_store.find(context, what)) and task.winner:
        hint = "It was merged by hand or by an earlier release, so use `git revert`."
    raise InputError("nothing_landed", f"no land of '{what}' is known", hint)


def _require_latest_work(context: Context, land: Land) -> None:
    """A name must not reach past the work that a person has in mind, to an earlier land."""
    name, live = land.record.name, context.find_agent(land.record.name)
    latest = observe.without_worktree(live) if live else None
    if live and live.id != land.record.id:
        problem = f"{name} has landed nothing, but an earlier agent of that name has"
    elif latest and latest.state is TaskState.LANDED and latest.attempt.started > land.time:
        problem = f"{name}'s latest work was merged by hand, so it needs `git revert`"
    else:
        return
    hint = f'For the land "{cut(land.purpose, 50)}", run `agenthome revert {land.after[:10]}`.'
    raise InputError("ambiguous", problem, hint)


def with_named_task(what: str, result: Reverted) -> Reverted:
    """Of a land's tasks, the result's own is the one that was asked for."""
    named = (task for task in result.tasks if task.lower() == what.lower())
    return replace(result, task=next(named, result.task))


def already_done(context: Context, land: Land, options: RevertOptions) -> Reverted | None:
    """This also finishes a revert that was killed after main had moved."""
    earlier = lands.revert_of(context, land)
    if earlier is None or not lands.is_on_branch(context, land.branch, earlier.commit):
        return None
    tip = context.tip_of(land.branch)
    if earlier.undone_at and _is_back_by_hand(context, earlier, tip):
        return None
    if fix := lands.landed_again(context, earlier):
        message = f"that land was reverted, but {fix.record.name} has landed its files again"
        hint = f"To take that off, run `agenthome revert {fix.after[:10]}`."
        raise InputError("ambiguous", message, hint)
    result = _result(land, tip, tip)
    return result if options.dry_run else _finish(context, earlier, result)


def _is_back_by_hand(context: Context, earlier: Revert, main: str) -> bool:
    """Whether someone has reverted the revert. A later land of the work is another matter."""
    repo, land = context.repo, earlier.land
    merged = _without_land(context, land, main)
    if merged.conflicts or merged.tree == refs.tree_of(repo, main):
        return False
    later = lands.later_than(context, land)
    return not any(lands.changes_files_of(context, other, earlier) for other in later)


def _without_land(context: Context, land: Land, main: str) -> trees.Merge:
    repo, before = context.repo, reopen.without_work(context, land)
    return trees.apply(repo, refs.tree_of(repo, main), land.after, refs.tree_of(repo, before))


def _try(context: Context, land: Land, options: RevertOptions) -> Reverted | None:
    """None if the branch has moved in the meantime."""
    result = build_and_check(context, land, options)
    if options.dry_run:
        return result
    made = record(context, land, result, options)
    old, new = result.before, result.after
    if old == new or main_checkout.advance(context, land.branch, old, new, "agenthome revert"):
        return _finish(context, made, result)
    return None


def record(context: Context, land: Land, result: Reverted, options: RevertOptions) -> Revert:
    changes = trees.changes(context.repo, reopen.without_work(context, land), land.after)
    paths = tuple(sorted({*result.paths, *(change.path for change in changes)}))
    was_by_hand = result.before == result.after
    made = Revert(land, result.after, _reason(context, options), paths, was_by_hand)
    return lands.save_revert(context, made)


def _reason(context: Context, options: RevertOptions) -> str:
    return context.masked(options.reason.strip())


def build_and_check(context: Context, land: Land, options: RevertOptions) -> Reverted:
    """Make the commit, which becomes the result's `after`. A dry run makes none."""
    repo, main = context.repo, context.tip_of(land.branch)
    merged = _without_land(context, land, main)
    if merged.conflicts:
        raise _conflict(context, land, main, merged.conflicts)
    paths = tuple(change.path for change in trees.changes(repo, main, merged.tree))
    if not paths:  # Someone has taken it off by hand.
        return _result(land, main, main)
    check = checks.command(context, no_check=options.no_check)
    result = replace(_result(land, main, main), paths=paths)
    if check:
        result = replace(result, evidence="tested")
    if not context.remote_main:
        main_checkout.require_no_overlap(context, land.branch, main, merged.tree)
    if options.dry_run:
        return result
    commit = write.commit(context, merged.tree, [main], _message(context, land, options))
    if check:
        _run_check(context, land, commit, main)
    return replace(result, after=commit)


def _message(context: Context, land: Land, options: RevertOptions) -> str:
    work = write.read(context.repo, land.after, f"^{reopen.without_work(context, land)}")
    what = f"This reverts commit {land.after}."
    if refs.resolve(context.repo, f"{land.after}^") not in (land.before, land.from_remote):
        start = land.from_remote or land.before
        what = f"This reverts the commits {start[:10]}..{land.after[:10]}."
    body = f"{_reason(context, options)}\n\n{what}".strip()
    choices = wording.for_undo("Revert", land.purpose, body, work)
    if options.message:
        choices = [context.masked(options.message)]
    recent = write.recent(context.repo, context.tip_of(land.branch))
    return write.accepted_message(context, choices, recent, None, wording.trailers(land.tasks))


def _run_check(context: Context, land: Land, commit: str, main: str) -> None:
    """Where the land's own check ran, as far as that place still exists."""
    author, name = reopen.author_of(context, land), context.name_of(land.branch)
    try:
        checks.run(author, commit, "revert", main)
    except CheckError as error:
        ending = f"{error.details['step']} fails{author.on_host}"
        error.message = f"with {author.name}'s work taken off {name}, {ending}"
        error.hint = "Nothing changed. First revert later work that needs it, or add --no-check."
        raise


def _conflict(context: Context, land: Land, main: str, paths: tuple[str, ...]) -> CheckError:
    """Name each later land, or else each commit, that has changed those paths."""
    repo, made_by = context.repo, _later_lands(context, land, main)
    log = ("--literal-pathspecs", "log", "--first-parent", "--format=%H %s")
    later: dict[str, str | None] = {}
    for row in git(repo, *log, f"{land.after}..{main}", "--", *paths[:MAX_PATHSPECS]).lines:
        commit, _, subject = row.partition(" ")
        if other := made_by.get(commit):
            name = next(reversed(other.tasks), other.after[:10])
            later[f'{other.record.name}\'s land {name} "{cut(other.purpose, 50)}"'] = name
        else:
            later[f'{commit[:10]} "{cut(subject, 50)}"'] = None
    first = next(iter(later.values()), None)
    step = f"Run `agenthome revert {first}` first" if first else "Revert that with git first"
    return CheckError(
        "conflict",
        f"taking {land.record.name}'s work off {context.name_of(land.branch)} conflicts in "
        f"{short_list(paths, 20)} with later work: {short_list(later, between='; ')}",
        f"Nothing changed. {step}, or have the fault fixed in a new task.",
        paths=paths,
    )


def _later_lands(context: Context, land: Land, main: str) -> dict[str, Land]:
    """For each later commit on main's first-parent line, the land that put it there, if one did."""
    by_end = {other.after: other for other in lands.newest_first(context)}
    found, current = {}, None
    for commit in git(context.repo, "rev-list", "--first-parent", f"{land.after}..{main}").lines:
        if current is None or commit == current.before:
            current = by_end.get(commit)
        if current:
            found[commit] = current
    return found


def _finish(context: Context, made: Revert, result: Reverted) -> Reverted:
    made = reopen.open_tasks(context, made)
    if author := reopen.live_author(context, made.land):
        reopen.try_to_bring_back(author)
    _say_where_else(context, made)
    return replace(result, goes_to=reopen.goes_to(context, made.land))


def _say_where_else(context: Context, made: Revert) -> None:
    """`land --into` or a merge may have put the same work on two branches."""
    land, main = made.land, context.main_branch
    is_in_main_too = land.branch != main and refs.is_ancestor(
        context.repo, land.after, context.main_tip()
    )
    if is_in_main_too and not lands.is_on_branch(context, main, made.commit):
        context.note(f"{main} has this work too. Merge {land.branch} into it to take it off there")
    for other in lands.newest_first(context):
        is_same = land.work in (other.work, other.after) or other.work == land.after
        if not is_same or other.branch == land.branch or lands.revert_of(context, other):
            continue
        if lands.is_on_branch(context, other.branch, other.after):
            command = f"agenthome revert {other.after[:10]}"
            context.note(f"{other.branch} has this work too. `{command}` takes it off there")


def _result(land: Land, before: str, after: str) -> Reverted:
    task = next(reversed(land.tasks), None)
    return Reverted(land.record.name, land.branch, before, after, task=task, tasks=land.tasks)


def unfinished(context: Context) -> list[Land]:
    """Those whose revert is on their branch, while their tasks have not been opened.

    The revert was killed, or its pull request has just been merged.
    """
    waiting = (made for made in lands.reverts(context) if not made.undone_at)
    return [m.land for m in waiting if lands.is_on_branch(context, m.land.branch, m.commit)]


def finish_all(context: Context) -> None:
    for land in unfinished(context):
        with turn(context, [land.record.name], "reverting"):
            already_done(context, land, RevertOptions())
        reopened = f", so {short_list(land.tasks)} is open again" if land.tasks else ""
        context.note(f"{land.record.name}'s work is off {land.branch}{reopened}")
