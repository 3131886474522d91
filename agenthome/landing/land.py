"""`land`: one at a time, merge an agent's branch aside, check the result, then advance main.

Main changes in one last step, so a land needs no journal: whatever stops it earlier leaves main
as it was.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from agenthome.config import load, settings
from agenthome.errors import CheckError, FailedError, InputError, RefusedError, some
from agenthome.git import layout, objects, refs, status, trees, worktree_commands
from agenthome.git.runner import git
from agenthome.git.status import Status
from agenthome.landing import merge, merge_check, stacked_commits, sync
from agenthome.landing.sync import Merged
from agenthome.lease import check, from_main, rules, violations
from agenthome.process import project_hooks
from agenthome.state import agent_changes, agents, locks, permissions, task_store, trust
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site
from agenthome.tasks import assign, task_state, verify
from agenthome.util import files
from agenthome.workspace import health, worktree

_ATTEMPTS = 5


def preview(site: Site, name: str) -> Merged:
    """All that can be known without running a check. `after` is main's tip still."""
    record = _admit(site, name)
    seen, tip = _committed_work(site, record)
    main = site.main_tip()
    stacked_commits.check(site, record, tip)
    _check_lease(site, record, tip)
    if task_state.is_open(site, record, seen):
        task = task_state.require_task(site, record)
        failures = [] if task_store.signal(site, record, task) else ["signal: none was given"]
        failures += verify.lacking(site, record, task, seen)
        if failures:
            raise _undelivered(record, failures)
    tree = _merged_tree(site, record, tip, main)
    if holder := _holder(site):
        _check_clear(site, holder, main, tree)
    return _result(site, record, main, main, tree)


def land(site: Site, name: str, *, squash: bool) -> Merged:
    _admit(site, name)
    # One holder may rightly take as long as its checks do.
    patience = site.settings.lock_timeout + 2 * site.settings.command_timeout
    with locks.held(site, "land", f"landing {name}", patience), locks.agent(site, name, "landing"):
        site = site.reread()  # The land that we waited for may have changed the settings.
        record = _admit(site, name)
        merge_check.sweep(site, record)
        task = task_state.live_task(site, record)
        signal = task_store.signal(site, record, task) if task else None
        # The commit is read once, here. The agent may go on working, but this is what lands.
        seen, tip = _committed_work(site, record)
        stacked_commits.check(site, record, tip)
        try:
            _check_lease(site, record, tip)
            _check_task(site, record, seen)
            return _land(site, record, tip, squash)
        except CheckError as error:
            if error.code != "task_failed":  # That verdict is on record already.
                assign.send_back(site, record, signal, seen)
            raise


def _land(site: Site, record: Record, tip: str, squash: bool) -> Merged:
    for _ in range(_ATTEMPTS):
        # In this order, the settings are never older than the main that they are used for.
        main, site = site.main_tip(), site.reread()
        _check_settings(site, main)
        if landed := _attempt(site, record, tip, main, squash):
            _settle(site, record, tip, landed)
            return landed
        site.note(f"{site.main_branch} moved, so the merge is checked again", record.name)
    hint = "Nothing was landed. Run this again."
    raise RefusedError("main_moving", f"{site.main_branch} kept moving during the checks", hint)


def _admit(site: Site, name: str) -> Record:
    permissions.require_lead(site, "land", by_folder=True)
    record = health.sound(site, name)
    _check_settings(site, site.main_tip())
    return record


def _check_settings(site: Site, main: str) -> None:
    if site.settings.land.check.strip():
        trust.require(site, "land", "pass_env")
        project_hooks.require_trust(site, "setup", "teardown")
    elif not (site.main and refs.points_at(site.main, "HEAD") == site.main_branch):
        _check_no_gate_is_missed(site, main)


def _check_no_gate_is_missed(site: Site, main: str) -> None:
    """Settings come from a folder that is not showing the main branch."""
    if _settings_in(site, main).get("land", {}).get("check"):
        path = site.root / settings.FILE
        message = f"{site.main_branch} sets land.check, but {path} does not"
        hint = f"Switch that checkout to {site.main_branch}, or copy the setting there."
        raise RefusedError("gate_missing", message, hint)


def _settings_in(site: Site, tree: str) -> dict[str, Any]:
    entry = objects.entry(site.repo, tree, settings.FILE)
    if entry is None or not entry.mode.startswith("100"):
        return {}
    raw = objects.content(site.repo, entry.id)
    return settings.parse(load.decode(raw, settings.FILE), settings.FILE)


def _check_own_files(site: Site, record: Record, tree: str, changed: set[str]) -> None:
    """A broken settings file or lease on main would stop the whole team."""
    try:
        if settings.FILE in changed:
            _settings_in(site, tree)
        if rules.FILE in changed:
            from_main.read(site.repo, tree, "the merge")
    except InputError as error:
        message = f"with {record.name}'s work merged, {error.message}"
        hint = "Main is as it was. Have it mend that."
        raise CheckError("check_failed", message, hint) from error


def _committed_work(site: Site, record: Record) -> tuple[Status, str]:
    """The worktree, which must be clean, and the commit that it is at."""
    worktree.require_own(site, health.require_branch(site, record))
    seen = agent_changes.own(site, record)
    if paused := status.paused_operation(site.git_dir(record)):
        message = f"a {paused} is paused in {record.name}'s worktree"
        raise RefusedError("paused_operation", message, "Have it finish or abort that.")
    if seen.uncommitted or seen.head is None:
        message = f"{record.name} has uncommitted changes in {some(sorted(seen.uncommitted))}"
        raise RefusedError("uncommitted", message, "Have it commit or remove them.")
    return seen, seen.head


def _check_lease(site: Site, record: Record, tip: str) -> None:
    site.emit(Event("step", "check the lease", record.name))
    _refuse_breaches(record, check.of_agent(site, record, commit=tip).violations)


def _refuse_breaches(record: Record, violations: tuple[violations.Violation, ...]) -> None:
    if violations:
        reasons = some(f"{violation.path} ({violation.reason})" for violation in violations)
        hint = f"Have it undo that, or run `agenthome lease reset {record.name}`."
        message = f"{record.name} has broken its lease: {reasons}"
        raise CheckError("lease_broken", message, hint, violations=violations)


def _check_task(site: Site, record: Record, seen: Status) -> None:
    if task_state.is_open(site, record, seen):
        report = verify.judge_task(site, record, seen)
        if not report.ok:
            raise _undelivered(record, report.failures)


def _undelivered(record: Record, failures: list[str]) -> CheckError:
    hint = f"Have it finish, or drop the task with `agenthome task cancel {record.name}`."
    return CheckError("task_failed", f"{record.name}'s task fails: {some(failures)}", hint)


def _attempt(site: Site, record: Record, tip: str, main: str, squash: bool) -> Merged | None:
    """Land on this tip of main. None if main moved before that was done."""
    site.emit(Event("step", "build the merge", record.name))
    tree = _merged_tree(site, record, tip, main)
    if tree == refs.tree_of(site.repo, main) and (squash or trees.is_merged(site.repo, tip, main)):
        return _result(site, record, main, main, main)
    # Main may have a new lease by now, or a rename that carries the agent's edit somewhere else.
    changes = trees.changes(site.repo, main, tree)
    lease = from_main.of(site, record, main)
    _refuse_breaches(
        record, violations.in_order(violations.recorded(record.worktree, lease, changes))
    )
    _check_own_files(site, record, tree, {change.path for change in changes})
    result = _commit(site, record, tip, main, tree, squash)
    if holder := _holder(site):
        _check_clear(site, holder, main, result)
    if site.settings.land.check.strip():
        merge_check.run(site, record, result)
    site.emit(Event("step", f"advance {site.main_branch}", record.name))
    return _result(site, record, main, result, result) if _advance(site, main, result) else None


def _merged_tree(site: Site, record: Record, tip: str, main: str) -> str:
    hint = f"Main is as it was. Have {record.name} merge {site.main_branch} and resolve them."
    return merge.clean_tree(site.repo, main, tip, (record.name, site.main_branch), hint)


def _commit(site: Site, record: Record, tip: str, main: str, tree: str, squash: bool) -> str:
    if not squash and refs.is_ancestor(site.repo, main, tip):
        return tip
    if not squash:
        message = f"Merge branch '{record.branch}'\n"
        return merge.commit(site.repo, tree, (main, tip), message, sync.signs(site))
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B%x00")
    texts = [text.strip() for text in git(site.repo, *log, f"{main}..{tip}", "--").fields]
    message = "\n\n".join(texts) or f"Land {record.branch}"
    return merge.commit(record.worktree, tree, (main,), message + "\n", sync.signs(site))


def _holder(site: Site) -> Path | None:
    """The checkout that has main checked out. One that is rebasing main holds it too."""
    main_ref = f"{refs.HEADS}{site.main_branch}\n".encode(errors="surrogateescape")
    for git_dir in (site.common, *layout.linked_worktrees(site.common)):
        if any(files.read(note) == main_ref for note in git_dir.glob("rebase-*/head-name")):
            message = f"{site.main_branch} is being rebased"
            raise RefusedError("paused_operation", message, "Finish or abort that first.")
    with locks.repo(site, "looking for main's checkout"):
        return next(iter(worktree_commands.holders(site.repo, site.main_branch, site.main)), None)


def _check_clear(site: Site, holder: Path, main: str, result: str) -> None:
    worktree_commands.require_own(holder, site.common)
    merge.check_way_is_clear(holder, layout.git_dir_of(holder) or holder, main, result)


def _advance(site: Site, main: str, result: str) -> bool:
    holder = _holder(site)
    if site.main_tip() != main:
        return False
    try:
        if holder:
            _check_clear(site, holder, main, result)
            merge.fast_forward(holder, main, result, "agenthome land")
        else:
            refs.move(site.repo, refs.HEADS + site.main_branch, result, main, "agenthome land")
    except (FailedError, RefusedError):
        if site.main_tip() == main:
            raise
        return refs.is_ancestor(site.repo, result, site.main_tip())
    return True


def _settle(site: Site, record: Record, tip: str, landed: Merged) -> None:
    """Each part can be done again, by a second land that finds the work already on main."""
    site.emit(Event("step", "close the task", record.name))
    is_copied = not refs.is_ancestor(site.repo, tip, landed.after)
    if landed.paths or is_copied:
        record = agents.save(site.store, replace(record, landed=True))
    assign.close(site, record, "landed")
    # Left on its old commits, the branch would conflict with their squashed copy.
    if is_copied and refs.resolve(record.worktree, "HEAD") == tip:
        move = ("checkout", "-q", "--no-overwrite-ignore", "-B", str(record.branch), landed.after)
        try:
            with locks.repo(site, f"moving {record.name}'s branch"):
                merge.move(record.worktree, tip, landed.after, *move)
        except FailedError as error:
            site.warn(f"its branch stays on the old commits: {error}", record.name)


def _result(site: Site, record: Record, before: str, after: str, content: str) -> Merged:
    paths = tuple(change.path for change in trees.changes(site.repo, before, content))
    return Merged(record.name, site.main_branch, before, after, paths)
