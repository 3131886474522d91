"""The commands that a project's settings give: the four hooks, and the check before landing."""

from pathlib import Path

from agenthome.errors import FailedError
from agenthome.process import daemons, environment, logged_run
from agenthome.state import secrets, trust
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site

NAMES = ("identity_create", "setup", "teardown", "identity_delete")


def command(site: Site, name: str) -> str:
    text: str = getattr(site.settings.hooks, name)
    return text.strip()


def require_trust(site: Site, *names: str) -> None:
    """Refuse early, before anything is made, if one of these hooks could not run."""
    if any(command(site, name) for name in names):
        trust.require(site, *(f"hooks.{name}" for name in names), "pass_env")


def run(site: Site, record: Record, name: str, hint: str) -> None:
    """Run a hook, if there is one. `hint` says what to do should it fail."""
    if not command(site, name):
        return
    require_trust(site, name)
    cwd = record.home if name.startswith("identity") else record.worktree
    log = site.state(record) / "logs" / f"{name}.log"
    outcome = run_script(site, record, name, command(site, name), cwd, log)
    if not outcome.ok:
        message = f"{record.name}'s {name} hook {outcome.summary}"
        raise FailedError("hook_failed", message, f"{hint} Its log is {log}", log=str(log))


def run_script(
    site: Site, record: Record, name: str, script: str, cwd: Path, log: Path
) -> logged_run.Outcome:
    # If we were killed during an earlier run of it, that may still be going.
    daemons.stop(site, record, name)
    env = environment.of(site, record, name, hook=True)
    return logged(site, record, name, logged_run.Command(("sh", "-c", script), cwd, env), log)


def logged(
    site: Site, record: Record, purpose: str, command: logged_run.Command, log: Path
) -> logged_run.Outcome:
    def show(line: str) -> None:
        site.emit(Event("output", line, record.name))

    hidden = secrets.with_teams(site.store, record.home)
    outcome = logged_run.run(command, site.settings.command_timeout, hidden, log, show)
    daemons.remember(site, record, purpose, outcome.left_running)
    return outcome
