"""Whether there is a `land.check` to run, and running it on a commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from agenthome.errors import CheckError, Fault, RefusedError, short_list
from agenthome.git import refs
from agenthome.landing.evidence import check_worktree
from agenthome.landing.evidence.check_worktree import FailedStep
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.toolchains import detect
from agenthome.sessions.confinement import sandbox
from agenthome.util import files

_Attempt = Callable[[Agent, str, str, str], FailedStep | None]

_outcomes: ContextVar[dict[object, FailedStep | None] | None] = ContextVar("outcomes", default=None)


def command(context: Context, *, no_check: bool) -> str:
    """The check to run. It is empty only by choice, or in a project with no tests."""
    land = context.settings.land
    if no_check:
        if land.command:
            permissions.require(context, Permission.SKIP_CHECK)
        return ""
    if land.check is None:
        _refuse_if_there_are_tests(context)
    return land.command


def place(agent: Agent) -> tuple[bool, bool, object]:
    """Equal for agents whose checks run in the same place, with the same rights."""
    return agent.record.sandbox, agent.site.call(sandbox.holds_code_of), agent.record.machine_key


@contextmanager
def remembering() -> Iterator[None]:
    """Run the check only once on the same files. A batch and a race would otherwise repeat some."""
    outer = _outcomes.get()
    token = _outcomes.set({} if outer is None else outer)
    try:
        yield
    finally:
        _outcomes.reset(token)


def forget() -> None:
    """For when someone else has moved main: a check can read the history as well as the files."""
    if outcomes := _outcomes.get():
        outcomes.clear()


def run(
    agent: Agent, commit: str, label: str, main: str, *, twice: bool = True
) -> FailedStep | None:
    """Run `setup` and `land.check` on a commit that has the agent's work, where the agent runs.

    `label` starts the names of the logs. `main` is the commit without that work. With `twice`, a
    failure counts only if it happens again. Returns the failure that did not.
    """
    name, main_name = agent.name, agent.target_name
    failed = _once(_try, agent, commit, label)
    if failed is None or (twice and _passes_next_time(agent, commit, label, failed)):
        return failed
    error = CheckError(
        "check_failed",
        f"with {name}'s work merged, {describe(failed, agent.on_host)}",
        f"Run `agenthome sync {name}`, and ask {name} to fix the failure.",
        step=failed.name,
        log=failed.run.log,
        output="\n".join(failed.run.tail[-20:]),
        check=failed.run,
    )
    if failed.name == "setup":  # A registry that is down is no fault of the agent's work.
        agent.note(f"trying setup on {main_name} alone")
        if _try(agent, main, "", "landing-main"):
            error.message += f", and it fails on {main_name} alone too"
            error.advice = "Fix `setup`, or what it needs, then run this again."
            error.fault = Fault.TEAM
    if sandbox.holds_code_of(agent):
        error.advice += f" {sandbox.HINT}"
    raise error


def run_on_main(agent: Agent, main: str) -> FailedStep | None:
    """Returns the step that failed, if it did so twice."""
    label = "landing-main"
    failed = _once(_try, agent, main, label)
    return None if failed and _passes_next_time(agent, main, label, failed) else failed


def describe(failed: FailedStep, where: str = "") -> str:
    what = f": {failed.run.what_failed}" if failed.run.what_failed else ""
    return f"{failed.name} {failed.ending}{where}{what}"


def _passes_next_time(agent: Agent, commit: str, label: str, failed: FailedStep) -> bool:
    agent.note(f"{failed.name} {failed.ending}, so it runs once more")
    if _once(_try, agent, commit, f"{label}-again"):
        return False
    agent.warn(f"flaky: {describe(failed)}, and then passed. The log is {failed.run.log}")
    return True


def run_for_proof(agent: Agent, commit: str, label: str) -> FailedStep | None:
    """Run `setup` and `land.check` on a commit that may fail. Returns the step that did."""
    return _once(_try_afresh, agent, commit, label)


def _once(attempt: _Attempt, agent: Agent, commit: str, label: str) -> FailedStep | None:
    settings, outcomes = agent.context.settings, _outcomes.get()
    check = settings.land.command
    if outcomes is None:
        return attempt(agent, commit, check, label)
    passed = (refs.tree_of(agent.repo, commit), settings.hooks.setup, check, place(agent))
    failed = (passed, agent.id, label)  # Each of these has a log of its own.
    for key in (passed, failed):
        if key in outcomes:
            return outcomes[key]
    step = attempt(agent, commit, check, label)
    outcomes[failed if step else passed] = step
    return step


def _try_afresh(agent: Agent, commit: str, check: str, label: str) -> FailedStep | None:
    """Like `_try`, but the dependencies that are kept for the next land are left alone."""
    agent.site.share("merge", commit)
    return _with_log_here(agent, label, check_worktree.run(agent, commit, check, label, False))


def _try(agent: Agent, commit: str, check: str, label: str) -> FailedStep | None:
    """Returns the step that failed, if one did, with its log on this machine."""
    agent.site.share("merge", commit)
    # Dependencies are code, so an isolated check shares none with the others.
    failed = check_worktree.run(agent, commit, check, label, not agent.is_isolated)
    return _with_log_here(agent, label, failed)


def _with_log_here(agent: Agent, label: str, failed: FailedStep | None) -> FailedStep | None:
    if failed is None or agent.has_worktree_here:
        return failed
    log = check_worktree.log_path(agent, label, failed.name)
    files.write(log, agent.context.masked(failed.end_of_log.decode(errors="replace")), 0o600)
    return failed.replace(run=replace(failed.run, log=log))


def _refuse_if_there_are_tests(context: Context) -> None:
    # For `submit`, main's tip is the remote's, which may not have the tests yet.
    tips = {context.main_tip(), refs.unchecked_tip(context.repo, context.main_branch)}
    found = (t for tip in filter(None, tips) for t in detect.find_in_commit(context.repo, tip))
    if checks := sorted({str(toolchain.check) for toolchain in found if toolchain.has_tests}):
        raise RefusedError(
            "no_check",
            f"this project has tests, but no land.check to run them: {short_list(checks, 3)}",
            "Run `agenthome init --detect --trust` to use those. To go without, add --no-check.",
            checks=checks,
        )
