"""File locks, which the kernel frees if their holder is killed.

To avoid deadlock, take them in this order: run, land or spares, agent, window, host, fetch or
backlog, mirror, repo, events.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar

from agenthome.errors import RefusedError
from agenthome.git import runner
from agenthome.project.context import Context
from agenthome.project.store import scrub
from agenthome.results.progress import Event
from agenthome.util import files

_SECONDS_BEFORE_NOTE = 2.0
_agents_held: ContextVar[frozenset[str]] = ContextVar("agents_held", default=frozenset())

Held = AbstractContextManager[None]


@contextmanager
def agent(context: Context, name: str, doing: str, timeout: float | None = None) -> Iterator[None]:
    """Its holder may take this again. On a host, a whole call runs under it."""
    timeout = context.settings.lock_timeout if timeout is None else timeout
    lock = held(context, f"agent-{name.lower()}", f"{doing} {name}", timeout)
    with nullcontext() if is_agent_held(name) else lock:
        token = _agents_held.set(_agents_held.get() | {name.lower()})
        try:
            yield
        finally:
            _agents_held.reset(token)


def is_agent_held(name: str) -> bool:
    return name.lower() in _agents_held.get()


def time_for_a_land(context: Context) -> float:
    """A land holds its locks for as long as its `setup` and `land.check` take."""
    return context.settings.lock_timeout + 2 * context.settings.command_timeout


def window(context: Context, name: str, doing: str) -> Held:
    """For starting and stopping an agent."""
    return held(context, f"window-{name.lower()}", f"{doing} {name}", context.settings.lock_timeout)


def repo(context: Context, doing: str) -> Held:
    """For short changes to what all agents share: registrations, config and ports."""
    return held(context, "repo", doing, context.settings.lock_timeout)


def last_holder(context: Context, name: str) -> int | None:
    """The id of the process that has the lock, or last had it."""
    found = re.match(rb"process (\d+) ", files.read(context.store / "locks" / name) or b"")
    return int(found[1]) if found else None


def is_in_use(context: Context, name: str) -> bool:
    """Whether a command that is still alive holds this lock. The lock is never waited for.

    A killed command's lock can stay taken, by a filter or a hook that its git started.
    """
    import psutil

    with suppress(OSError), (context.store / "locks" / name).open("r+b") as file:
        if not _try_lock(file.fileno()):
            holder = last_holder(context, name)
            with suppress(psutil.NoSuchProcess):
                return holder is None or psutil.Process(holder).status() != psutil.STATUS_ZOMBIE
    return False


def is_agent_in_use(context: Context, name: str) -> bool:
    """Whether another command is at work on this agent."""
    return not is_agent_held(name) and is_in_use(context, f"agent-{name.lower()}")


@contextmanager
def held(context: Context, name: str, doing: str, timeout: float) -> Iterator[None]:
    """Change the store under the lock called `name`. A command that has to wait is shown `doing`.

    Such a change may be the one that makes the store, or may write what has just become a secret.
    """
    if not context.store.exists():
        context.mark_store_as_current()
    with _file_lock(context, name, doing, timeout), scrub.afterwards(context.store):
        yield


@contextmanager
def _file_lock(context: Context, name: str, doing: str, timeout: float) -> Iterator[None]:
    (context.store / "locks").mkdir(parents=True, exist_ok=True)
    descriptor = os.open(context.store / "locks" / name, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _wait(context, descriptor, timeout)
        with suppress(OSError):  # `gc` and `retire` must still work on a full disk.
            os.pwrite(descriptor, os.fsencode(f"process {os.getpid()} ({doing})").ljust(200), 0)
        # Unlocking also frees the lock for the git processes that inherited it. After Ctrl-C we
        # only close our copy, because such a git may still be running.
        try:
            with runner.sharing_lock(descriptor):
                yield
        except Exception:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            raise
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait(context: Context, descriptor: int, timeout: float) -> None:
    """Wait for the lock. The timeout starts again whenever the lock passes to another holder."""
    holder, since, has_noted = None, time.monotonic(), False
    while not _try_lock(descriptor):
        current = os.pread(descriptor, 200, 0).decode(errors="replace").strip() or "another command"
        if current != holder:
            holder, since, has_noted = current, time.monotonic(), False
        waited = time.monotonic() - since
        if waited >= timeout:
            raise RefusedError(
                "locked",
                f"gave up after {timeout:g} s of waiting for {holder}, or a git that it started",
                "Let it finish or end it, then run this again.",
                holder=holder,
            )
        if waited > _SECONDS_BEFORE_NOTE and not has_noted:
            context.emit(Event("note", context.masked(f"waiting for {holder}"), is_temporary=True))
            has_noted = True
        time.sleep(min(0.005 + waited / 20, 0.2))
