"""Whether there is a `land.check` to run, and whose fault it is when that fails."""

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


def run(agent: Agent, commit: str, label: str, main: str) -> None:
    """Run `setup` and `land.check` on a commit that has the agent's work, where the agent runs.

    `label` starts the names of the logs. `main` is the commit without that work.
    """
    name, main_name = agent.name, agent.context.main_name
    failed = _try(agent, commit, agent.context.settings.land.command, label)
    if failed is None:
        return
    error = CheckError(
        "check_failed",
        f"with {name}'s work merged, {failed.name} {failed.ending}{agent.on_host}",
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


def _try(agent: Agent, commit: str, check: str, label: str) -> FailedStep | None:
    """Returns the step that failed, if one did, with its log on this machine."""
    agent.site.share("merge", commit)
    # Dependencies are code, so a confined check shares none with the others.
    failed = check_worktree.run(agent, commit, check, label, not agent.is_confined)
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
