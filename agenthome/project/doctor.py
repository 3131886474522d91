"""`doctor`: name what is wrong, each with its remedy, and fix what can be with no loss."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from agenthome.archive import catalog
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import gitconfig, layout, refs
from agenthome.guard import install, interpreter, probe
from agenthome.guard.contents import MERGE_CHECK_SLOT, SLOT_PREFIX
from agenthome.lifecycle import refresh
from agenthome.results import Diagnosis, Problem
from agenthome.state import agents, events, identity, locks
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import files, parallel, trash
from agenthome.workspace import health, home, moved_repo, spares, worktree, worktreeinclude

_OUR_HOOKS = ("agenthome/guard/hooks", identity.HOOKS)
_TEST_RUNNERS = {
    "pytest": ("pytest.ini", "conftest.py", "pyproject.toml", "setup.cfg", "tox.ini"),
    "jest or vitest": ("package.json",),
}


def examine(contexts: list[Context], *, fix: bool) -> Diagnosis:
    problems: list[Problem] = []
    fixed: list[Problem] = []
    for context in contexts:
        before = after = _problems(context)
        if fix:
            fixable = (p for p in (*before, *_old_guards(context)) if p.fixable)
            for name in {p.agent for p in fixable if p.agent}:
                _fix(context, name)
            trash.empty(context.store, wait=True)
            after = _problems(context)
        problems += after
        for problem in (problem for problem in before if problem not in after):
            fixed.append(problem)
            record = agents.find(context.store, problem.agent) if problem.agent else None
            events.append(context, EventKind.REPAIRED, problem.message, record)
    return Diagnosis(tuple(problems), tuple(fixed), tuple(n for s in contexts for n in _notes(s)))


def _problems(context: Context) -> tuple[Problem, ...]:
    good, bad = agents.scan(context.store)
    has_checker = not good or interpreter.can_start_checker(context.store)
    of_agents = parallel.each(lambda record: list(_of_agent(context, record, has_checker)), good)
    return (
        *(_of_record(context, name, error) for name, error in bad.items()),
        *(problem for found in of_agents for problem in found),
        *_copies(context, good),
        *(_strays(context, good) if context.has_repo and not bad else ()),
        *(_tokens_in_urls(context) if context.has_repo else ()),
    )


def _of_record(context: Context, name: str, error: InputError) -> Problem:
    if error.code != "damaged_record":
        return Problem(name, error.code, error.message, error.hint)
    with suppress(InputError):
        if agents.last_good(context.store, name):
            return health.fixable(name, error.code, error.message)
    remedy = "It has no good copy: fix it by hand, or delete it and keep the home."
    return Problem(name, error.code, error.message, remedy)


def _of_agent(context: Context, record: Record, has_checker: bool) -> Iterator[Problem]:
    found, name = health.problems(context, record), record.name
    problem = partial(Problem, name)
    yield from found
    if health.serious(found):
        return
    if not has_checker:
        message = f"the Python that {name}'s hooks use is gone, or no longer has agenthome"
        yield health.fixable(name, "python_missing", message)
    if not record.has_worktree:
        return
    try:
        worktree.require_git_acts_here(context, record)
    except RefusedError as error:
        yield problem(error.code, error.message, error.hint)
        return
    yield from filter(None, [health.off_branch_problem(context, record)])
    if not refs.tip(context.repo, context.checkout(record).branch):
        remedy = f"Find its last commit in {context.checkout(record).git_dir}/logs, and run `git branch`."
        yield problem("branch_missing", f"the branch '{record.branch}' is gone", remedy)
    if not (context.checkout(record).git_dir / "locked").exists():
        yield health.fixable(name, "unlocked", f"{name}'s worktree is not locked against removal")
    if not _is_guarded(context, record):
        yield health.fixable(
            name, "guard_missing", f"{name}'s git hooks or settings are not in force"
        )
    yield from _of_hooks_path(context, record)


def _is_guarded(context: Context, record: Record) -> bool:
    if install.is_from_another_release(context, record):
        return not context.settings.guard or probe.has_hooks_of_any_release(context, record)
    try:
        is_on = not context.settings.guard or probe.is_on(context, record)
    except AgenthomeError:
        return False
    return is_on and install.is_intact(context, record)


def _old_guards(context: Context) -> Iterator[Problem]:
    for record in agents.readable(context.store):
        if (
            record.has_worktree
            and not record.operation
            and install.is_from_another_release(context, record)
        ):
            message = f"{record.name} has another release's guard, until it is next started"
            yield health.fixable(record.name, "guard_outdated", message)


def _of_hooks_path(context: Context, record: Record) -> Iterator[Problem]:
    paths = [value for key, value in gitconfig.entries(record.worktree) if key == "core.hookspath"]
    for path in [path for path in paths if not path.endswith(_OUR_HOOKS)][-1:]:
        if not path.startswith(("/", "~")) and not (record.worktree / path).is_dir():
            message = f"core.hooksPath is '{path}', which is not in {record.name}'s worktree"
            remedy = "Create it there and in the `setup` hook, or make the path absolute."
            yield Problem(record.name, "hooks_path", message, remedy)


def _copies(context: Context, team: list[Record]) -> Iterator[Problem]:
    by_id = {record.id: record for record in team}
    parents = {context.homes, *(record.home.parent for record in team)}
    nearby = {
        folder for parent in parents for folder in parent.glob("*") if not folder.is_symlink()
    }
    for folder in sorted(nearby.union(filter(None, [context.place.home]))):
        owner = identity.read(folder)
        record = by_id.get(owner.id) if owner else None
        if record and folder != record.home and home.is_ours(context, record):
            remedy = "Do not run git in it: it shares the real one's index. Delete it when done."
            message = f"{folder} is a copy of {record.name}'s home"
            yield Problem(record.name, "home_copied", message, remedy)


def _strays(context: Context, team: list[Record]) -> Iterator[Problem]:
    known = {*(record.slot for record in team), *spares.slots(context), MERGE_CHECK_SLOT}
    for git_dir, folder in layout.linked_worktrees(context.common).items():
        if git_dir.name.startswith(SLOT_PREFIX) and git_dir.name not in known:
            remedy = "Take what you need from it, then run `git worktree remove -ff` on it."
            yield Problem(None, "stray_worktree", f"{folder} belongs to no agent", remedy)


def _tokens_in_urls(context: Context) -> Iterator[Problem]:
    for key, value in gitconfig.entries(context.common):
        is_url = key.startswith("remote.") and key.endswith("url")
        match = re.match(r"(?:url\.)?https?://([^/]+)@", value if is_url else key)
        # A short name with no password is a user's name; a long one is a token.
        if match and (":" in match[1] or len(match[1]) >= 20):
            where = key if is_url else "a url.*.insteadOf setting"
            remedy = "Rotate it, take it out of the URL, and use `agenthome secret set` instead."
            message = f"{where} holds a token, which every agent can read"
            yield Problem(None, "token_in_url", message, remedy)


def _notes(context: Context) -> Iterator[Problem]:
    team = agents.readable(context.store)
    inside = [r.home.relative_to(context.root) for r in team if context.root in r.home.parents]
    if context.main and any(not home.parts[0].startswith(".") for home in inside):
        for runner, signs in _TEST_RUNNERS.items():
            if any((context.root / sign).exists() for sign in signs):
                message = f"{runner}, run in the main checkout, may collect the agents' tests too"
                remedy = "Set `homes_dir` to a folder outside the checkout."
                yield Problem(None, "tests_scan_homes", message, remedy)
    yield from _old_guards(context)
    for left in trash.stuck(context.store):
        yield Problem(None, "trash_stuck", trash.cannot_delete(left), trash.REMEDY)
    for error in catalog.scan(context)[1]:
        yield Problem(None, "damaged_archive", error.message, error.hint)
    for record in team:
        for warning in worktreeinclude.shared_dependencies(record.worktree):
            remedy = "Remove the link, and install in the `setup` hook."
            yield Problem(record.name, "shared_dependencies", warning, remedy)


def _fix(context: Context, name: str) -> None:
    with locks.agent(context, name, "fixing"):
        try:
            record = agents.find(context.store, name)
        except InputError:
            record = agents.last_good(context.store, name)
            record = record and agents.save(context.store, record)
        if record is None or (record.operation and not moved_repo.after_move(context, record)):
            return
        moved = moved_repo.repair(context, record)
        if not home.is_ours(context, moved):
            return
        interpreter.record_python(context.store)
        home.create(context, moved)
        home.link_main(context, moved)
        if (
            worktree.is_ours(context, moved.slot, moved.worktree)
            and context.checkout(moved).git_dir.is_dir()
        ):
            files.write(context.checkout(moved).git_dir / "locked", worktree.LOCK_REASON)
            worktree.install_guard(context, moved)
        if moved != record:
            try:
                agents.save(context.store, refresh.rewrite(context, moved))
            except AgenthomeError as error:
                context.warn(f"its instructions still name the old paths: {error}", name)
