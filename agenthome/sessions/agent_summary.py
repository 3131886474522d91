"""What callers are told about an agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agenthome.sessions import window
from agenthome.state.agents import Record
from agenthome.state.context import Site

State = Literal["ready", "incomplete", "broken", "retired"]


@dataclass(frozen=True)
class Agent:
    """An agent at one moment. A field that does not apply, or was not looked up, is None."""

    name: str
    state: State
    profile: str | None = None
    blueprint: str | None = None
    tracks_main: bool = False
    runtime: str | None = None
    sandbox: bool = False
    running: bool = False
    home: Path | None = None
    worktree: Path | None = None
    work_main: Path | None = None
    branch: str | None = None
    base: str | None = None
    port: int | None = None

    # Looked up by `Team.agents`.
    ahead: int | None = None
    behind: int | None = None
    changed: int | None = None
    task: str | None = None
    problem: str | None = None

    steps: tuple[str, ...] = ()
    """What the call did, or in a dry run would do. Empty if all was already so."""

    # For a retired agent.
    archive: Path | None = None
    retired_at: str | None = None
    branch_kept: bool | None = None
    dropped: tuple[str, ...] = ()


def describe(site: Site, record: Record, steps: tuple[str, ...] = ()) -> Agent:
    return Agent(
        name=record.name,
        state="incomplete" if record.operation else "ready",
        profile=record.profile,
        blueprint=record.blueprint,
        tracks_main=record.tracks_main,
        runtime=record.runtime,
        sandbox=record.sandbox,
        running=window.is_running(site, record),
        home=record.home,
        worktree=record.worktree if record.slot else None,
        work_main=record.work_main if record.tracks_main and site.main else None,
        branch=record.branch,
        base=record.base,
        port=record.port or None,
        steps=steps,
    )
