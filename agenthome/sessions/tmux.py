"""Running tmux. It matches names by prefix, so every target here is an id or an exact name."""

import os
import re
import shutil
import subprocess
import time

from agenthome.errors import FailedError, InputError
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions.process import environment
from agenthome.util.value import Value

# For the status line. A client has a last session if it came from one of the person's own, and its
# terminal is a tmux if it runs inside another server, which takes the first press of the prefix.
_HOW_TO_LEAVE = (
    " Leave: #{prefix} #{?client_last_session,L,"
    "#{?#{m/r:^(tmux|screen),#{client_termname}},#{prefix} d,d}} "
)


class PaneId(Value):
    socket: str
    id: str
    pid: int


class PaneContent(Value):
    text: str
    title: str
    is_full_screen: bool
    """Whether the program uses the alternate screen, which has no scrollback."""


def executable() -> str:
    if path := shutil.which("tmux"):
        return path
    hint = "Install tmux 3.0 or newer, or run the agent yourself with `agenthome exec`."
    raise InputError("tmux_missing", "tmux was not found", hint)


def session_name(context: Context) -> str:
    project = re.sub(r"[^A-Za-z0-9_-]+", "-", context.root.name).strip("-")[:30]
    return f"agenthome-{project}-{locate.fingerprint(context.store)[:6]}"


def open_window(session: str, title: str, argv: list[str]) -> PaneId:
    """Start a command in a new window. The window stays open afterwards, to keep the output."""
    args = ("-d", "-P", "-F", "#{pane_id} #{pane_pid} #{socket_path}", "-n", title, "--", *argv)
    # If these options were on, tmux would end an unattached session as soon as this call returns.
    args += (";", "set-option", "-t", f"={session}:", "destroy-unattached", "off")
    args += (";", "set-option", "-s", "exit-unattached", "off")
    args += (";", "set-option", "-t", f"={session}:", "status-right", _HOW_TO_LEAVE)
    # Another command may create the session, or close its last window, between two tries.
    for _ in range(3):
        for verb in (("new-window", "-t", f"={session}:"), ("new-session", "-s", session)):
            result = _run(None, *verb, *args)
            if opened := re.search(r"^(%\d+) (\d+) (.+)$", result.stdout, re.MULTILINE):
                pane_id, pid, socket = opened.groups()
                _run(socket, "set-option", "-p", "-t", pane_id, "remain-on-exit", "on")
                return PaneId(socket, pane_id, int(pid))
    hint = "Fix what tmux reports, then run this again."
    raise FailedError("tmux_failed", f"tmux could not open a window: {result.stderr.strip()}", hint)


def read(pane: PaneId, *, history: bool = False) -> PaneContent | None:
    """What a pane shows, or None if it is gone."""
    if not shutil.which("tmux"):
        return None
    facts = ("display-message", "-p", "-t", pane.id, "#{pane_pid} #{alternate_on} #{pane_title}")
    capture = ("capture-pane", "-p", "-J", *(("-S", "-") if history else ()), "-t", pane.id)
    first, _, text = _run(pane.socket, *facts, ";", *capture).stdout.partition("\n")
    pid, alternate, title, *_ = (*first.split(" ", 2), "", "")
    # A restarted server reuses pane ids, so the process must match too.
    return PaneContent(text, title, alternate == "1") if pid == str(pane.pid) else None


def paste(pane: PaneId, text: str, *, as_keys: bool = False) -> None:
    """Give a program text. It is marked as pasted, so that none of it is taken for keys.

    Unlike `send-keys`, `as_keys` reaches only this pane, and also while someone scrolls in it.
    """
    buffer = ("-b", f"agenthome-{pane.pid}")
    put = ("paste-buffer", "-d", *([] if as_keys else ["-p"]), *buffer, "-t", pane.id)
    _run(pane.socket, "load-buffer", *buffer, "-", ";", *put, stdin=text)


def is_in_use(pane: PaneId) -> bool:
    """Whether a person who is looking at the pane has pressed a key in the last few seconds."""
    clients = _run(pane.socket, "list-clients", "-F", "#{pane_id} #{client_activity}").stdout
    rows = (line.split() for line in clients.splitlines())
    return any(shown == pane.id and time.time() - int(last) < 10 for shown, last in rows)


def close(pane: PaneId) -> None:
    if read(pane):
        _run(pane.socket, "kill-pane", "-t", pane.id)


def attach_command(pane: PaneId) -> list[str]:
    inside = os.environ.get("TMUX", "").startswith(f"{pane.socket},")
    verb = "switch-client" if inside else "attach-session"
    return [executable(), "-S", pane.socket, verb, "-t", pane.id]


def _is_inside_chosen_server() -> bool:
    """False if `TMUX_TMPDIR` selects a different server from the one that `TMUX` names.

    In that case `TMUX` must not be passed on, because it would override `TMUX_TMPDIR`.
    """
    socket, chosen = os.environ.get("TMUX", "").rsplit(",", 2)[0], os.environ.get("TMUX_TMPDIR")
    return not chosen or locate.real_path(socket).parent.parent == locate.real_path(chosen)


def _run(socket: str | None, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    # This may start the server, which keeps this working directory and environment for life.
    return subprocess.run(
        [executable(), "-u", *(["-S", socket] if socket else []), *args],
        cwd=os.sep,
        env=environment.inherited(["TMUX"] if _is_inside_chosen_server() else []),
        input=stdin,
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
