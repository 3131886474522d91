"""What the host tells the lead about an agent, with each answer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agenthome.errors import AgenthomeError, RefusedError, disk_errors
from agenthome.git import refs
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Failure, HostRequest, Snapshot, Watched, Workspace
from agenthome.project.agent import Agent
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, events, task_store
from agenthome.project.store.task_store import AgentTasks, Assignment
from agenthome.results.agents import LoggedEvent
from agenthome.sessions import window
from agenthome.tasks import outputs
from agenthome.util import files, parallel

_MAX_FILES, _MAX_FILE_BYTES = 200, 5 << 20
_MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def take_all(context: Context, request: HostRequest) -> tuple[Snapshot, ...]:
    def take(agent: Watched) -> Snapshot:
        try:
            with disk_errors():
                return _take(context, agent, request.for_listing)
        except AgenthomeError as error:
            return Snapshot(_end_of_log(context), as_failure(error))

    return tuple(parallel.each(take, request.agents))


def as_failure(error: AgenthomeError) -> Failure:
    details = schema.to_json_data(error.details)
    return Failure(error.exit_code, error.code, error.message, error.hint, details)


def load_agent(context: Context, watched: Watched, *, is_locked: bool = False) -> Agent:
    """Find the agent, and give it the lead's tasks. Refuses an older copy of its workspace."""
    agent = context.find_agent(watched.name)
    if agent is None or agent.id != watched.id:
        raise RefusedError("workspace_missing", "its host does not have its workspace", "")
    if watched.head and not (
        _mark_of(agent, watched.head).exists() or refs.resolve(context.repo, watched.head)
    ):
        raise RefusedError(
            "workspace_changed",
            f"{watched.name}'s workspace is an older copy: it lacks the commit {watched.head[:10]}",
            f"Put the right volume back, or run `agenthome team retire {watched.name} --force`, "
            "which saves both that copy and the commits that were fetched.",
        )
    # Unless the lead holds the agent's lock, a later request may have overtaken this one.
    if watched.tasks is not None and (is_locked or watched.tasks_seen == _digest_of_tasks(agent)):
        task_store.AGENT_TASKS.save(agent.state_folder, AgentTasks(copies=watched.tasks))
    return agent


def _digest_of_tasks(agent: Agent) -> str | None:
    if not task_store.has_only_copies(agent):
        return None
    return protocol.digest(task_store.tasks_of(agent))


def _mark_of(agent: Agent, commit: str) -> Path:
    """An empty file for each commit that was reported, since the agent may amend and prune one."""
    return agent.state_folder / "reported" / commit


def _take(context: Context, watched: Watched, for_listing: bool) -> Snapshot:
    agent = load_agent(context, watched)
    events.collect_inboxes(context)
    # In this order, each change that an event or an exit speaks of is in the snapshot.
    logged, end = _events(agent, watched.events_from)
    doing = window.session(agent)
    assignment, checkout = task_store.assignment(agent), agent.checkout
    workspace = Workspace(
        str(agent.worktree),
        agent.record.port,
        agent.record.base,
        refs.tip(context.repo, checkout.branch),
        refs.resolve(checkout.git_dir, "HEAD") if (checkout.git_dir / "HEAD").exists() else None,
        doing,
        _evidence(agent, assignment) if assignment else None,
        _digest_of_tasks(agent),
    )
    if workspace.head and not (mark := _mark_of(agent, workspace.head)).exists():
        with suppress(OSError):  # A full disk must not hide the agent.
            files.write(mark, "")
    paths = dict(_mirrored_files(agent, assignment))
    signatures = {name: agent_changes.signature(path) for name, path in paths.items()}
    changed = (name for name in paths if signatures[name] != watched.files.get(name))
    contents = {name: (files.read(paths[name]) or b"")[-_MAX_FILE_BYTES:] for name in changed}
    signals = task_store.DONE.load(agent.inbox), task_store.BLOCK.load(agent.inbox)
    taken = Snapshot(end, None, workspace, signals, logged, signatures, contents, _memory_kills())
    if not for_listing:
        return taken
    from agenthome.tasks import agent_status

    (listed,) = agent_status.inspect_all(context, [agent]) or (None,)
    return taken.replace(listed=listed, main=refs.tip(context.repo, agent.target_branch))


def _evidence(agent: Agent, assignment: Assignment) -> str | None:
    with suppress(AgenthomeError):  # A broken worktree must not hide the rest.
        if assignment.is_open and assignment.attempt.verdict:
            return agent.site.work_digest(assignment.spec)
    return None


def _events(agent: Agent, start: int | None) -> tuple[tuple[tuple[int, LoggedEvent], ...], int]:
    """The agent's events from a position in the log on, each with its position, and the end."""
    path, found = events.log_file(agent.context), []
    if start is None or not path.exists():
        return (), _end_of_log(agent.context)
    with path.open("rb") as log:
        position = log.seek(start)
        for line in (line for line in log if line.endswith(b"\n")):
            if (event := events.parse(line, path)) and event.agent == agent.name:
                found.append((position, event))
            position += len(line)
    return tuple(found), position


def _end_of_log(context: Context) -> int:
    log = events.log_file(context)
    return log.stat().st_size if log.exists() else 0


def _mirrored_files(agent: Agent, assignment: Assignment | None) -> Iterator[tuple[str, Path]]:
    state = agent.state_folder
    for path in (path for pattern in protocol.MIRRORED_STATE for path in state.glob(pattern)):
        yield f"state/{path.relative_to(state)}", path
    in_home = ["reports", task_store.TASK_FILE]
    if assignment:
        in_home += [output for output in assignment.spec.outputs if not outputs.repo_path(output)]
        for path in agent.store.glob(f"reports/{agent.name.lower()}/{assignment.task.id}-*"):
            yield f"reports/{path.name}", path
    written = (path for output in reversed(in_home) for path in outputs.files_of(agent, output))
    for path in islice(written, _MAX_FILES):
        if path.stat().st_size <= _MAX_FILE_BYTES:
            yield f"home/{path.relative_to(agent.home)}", path


def _memory_kills() -> int:
    """How many of this container's processes the kernel has killed for lack of memory."""
    for path in _MEMORY_EVENTS:
        with suppress(OSError):
            if count := re.search(r"^oom_kill (\d+)", Path(path).read_text(), re.MULTILINE):
                return int(count[1])
    return 0
