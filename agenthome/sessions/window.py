"""One agent's tmux window: opening it, reading the `Session` in it, and closing it."""

from agenthome.guard.interpreter import python_command
from agenthome.project.agent import Agent
from agenthome.project.site import ProcessId, Session
from agenthome.project.store import events, identity, locks, secrets
from agenthome.project.store.events import EventKind
from agenthome.project.store.stored import Stored
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import TaskState
from agenthome.sessions import saved_output, tmux
from agenthome.sessions.confinement import mount_points
from agenthome.sessions.process import tracking
from agenthome.sessions.runtimes.base import Launch, LaunchMode
from agenthome.util.text import now
from agenthome.util.value import Value


class Window(Value):
    pane: tmux.PaneId
    process: ProcessId
    """The supervisor."""


PURPOSE = "up"
INTERRUPTED = Session(detail="it was interrupted", was_interrupted=True)

# Any of these may be damaged. The mark still finds the processes, and a new start replaces them.
WINDOW = Stored(tracking.WINDOW_FILE, Window, None)
SESSION = Stored("activity.json", Session, None)
SHOULD_RUN = Stored("should-run.json", LaunchMode, None)
"""Kept from an agent's start until it is stopped or exits. A reboot leaves it in place."""
LAUNCH = Stored(identity.LAUNCH, Launch, None, mode=0o600)
"""In the home, until the supervisor has read it."""


def last_launch(agent: Agent) -> Window | None:
    window = WINDOW.load(agent.state_folder)
    return window if window and not tracking.belongs_to_another_team(agent) else None


def session(agent: Agent) -> Session:
    window = last_launch(agent)
    found = _session_in(agent, window).replace(was_launched=True) if window else Session()
    if mode := SHOULD_RUN.load(agent.state_folder):
        return found.replace(should_run=True, headless=mode.headless, timeout=mode.timeout)
    return found


def is_running(agent: Agent) -> bool:
    return session(agent).is_running


def why_person_is_needed(
    session: Session, assignment: Assignment | None, *, has_messages: bool
) -> EventKind | None:
    if session.activity == "waiting":
        return EventKind.WAITING
    if assignment and assignment.state is TaskState.BLOCKED:
        return EventKind.BLOCKED
    if not (session.failed or (assignment and assignment.is_open and assignment.state.needs_agent)):
        return None
    is_about_to_go_on = has_messages and not session.failed
    if session.activity == "idle" and not is_about_to_go_on:
        return EventKind.IDLE
    if session.has_exited and not session.by_request:
        return EventKind.STOPPED
    return None


def output(agent: Agent) -> str:
    """What the window shows or, once the agent has stopped, what was saved of it."""
    window, current = last_launch(agent), session(agent)
    if not current.is_running and (saved := saved_output.load(agent)):
        return saved
    shown = tmux.read(window.pane, history=True) if window else None
    if shown is None:
        return saved_output.load(agent)
    # The caller may not have the keys that the agent was started with.
    env = tracking.environment_of(current.runtime) if current.runtime else {}
    keys = secrets.in_environment(env)
    return saved_output.cleaned(agent, secrets.mask_wrapped(shown.text, keys))


def start(agent: Agent, launch: Launch) -> None:
    folder = agent.state_folder
    with locks.window(agent.context, agent.name, "starting"):
        _close(agent)
        saved_output.path(agent).unlink(missing_ok=True)
        LAUNCH.save(agent.home, launch)
        supervisor = python_command("agenthome.sessions.supervisor.pane_entry")
        argv = [*supervisor, str(agent.home), str(folder)]
        try:
            pane = tmux.open_window(tmux.session_name(agent.context), agent.name, argv)
            process = tracking.identify(pane.pid) or ProcessId(pane.pid, "")
            SESSION.save(folder, Session("starting", now(), supervisor=process))
            SHOULD_RUN.save(folder, launch.mode)
            WINDOW.save(folder, Window(pane, process))
        except BaseException:
            LAUNCH.delete(agent.home)
            raise
        events.append_for(agent, EventKind.STARTED, agent.record.runtime)


def stop(agent: Agent, *, forget: bool = False) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This does not take the agent's lock, because a task's check can hold that for half an hour.
    """
    with locks.window(agent.context, agent.name, "stopping"):
        SHOULD_RUN.delete(agent.state_folder)
        was_running = _close(agent)
        if forget:
            WINDOW.delete(agent.state_folder)
        return was_running


def stop_and_forget(agent: Agent) -> None:
    """Stop the agent, and make it count as not started."""
    stop(agent, forget=True)


def forget_exit(agent: Agent) -> None:
    """Make a stopped agent count as not started. `up --resume` still starts an interrupted one."""
    with locks.window(agent.context, agent.name, "stopping"):
        if session(agent).has_exited:
            _close(agent)
            WINDOW.delete(agent.state_folder)


def _session_in(agent: Agent, window: Window) -> Session:
    # In this order, a supervisor that ends between the two reads is seen with its last record.
    is_alive = tracking.is_alive(window.process)
    stored = SESSION.load(agent.state_folder)
    if stored and stored.supervisor == window.process:
        if is_alive or not stored.is_running:
            return stored
        if stored.runtime and tracking.is_alive(stored.runtime):  # It has outlived its supervisor.
            return Session("unknown")
    elif is_alive:  # An earlier release started it, with no supervisor.
        return Session("unknown")
    return INTERRUPTED if SHOULD_RUN.load(agent.state_folder) else Session()


def _close(agent: Agent) -> bool:
    if not WINDOW.path(agent.state_folder).exists() or tracking.belongs_to_another_team(agent):
        return False
    window, was_running = last_launch(agent), is_running(agent)
    known = [window.process] if window else []
    tracking.terminate(tracking.mark(agent, PURPOSE), agent.home, known)
    mount_points.remove(agent)
    if window:
        saved_output.save(agent, output(agent))
        tmux.close(window.pane)
        ended = Session(since=now()) if was_running else _session_in(agent, window)
        SESSION.save(agent.state_folder, ended.replace(by_request=True, supervisor=window.process))
    if was_running:
        events.append_for(agent, EventKind.STOPPED, agent.record.runtime)
    return was_running
