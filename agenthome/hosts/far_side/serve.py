"""Answering one request from the lead. If the link is cut, the work goes on to its end."""

import inspect
import json
import os
import signal
import sys
import threading
import time
import typing
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import sites
from agenthome.hosts.far_side import prepare, sent_files, snapshot
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Answer, Line, Request
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.locate import Place
from agenthome.project.store import locks
from agenthome.results.progress import Event, Progress

_HEARTBEAT_SECONDS = 1


class _Output:
    """The real stdout. No child process gets it, since one that lives on would hold it open."""

    def __init__(self) -> None:
        self._file, self._lock = open(os.dup(1), "wb"), threading.Lock()  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        threading.Thread(target=self._beat, daemon=True).start()

    def write(self, content: bytes) -> None:
        with self._lock, suppress(OSError):
            self._file.write(content)
            self._file.flush()

    def progress(self, event: Event) -> None:
        self.write(protocol.encode(Line(progress=event)))

    def _beat(self) -> None:
        while True:
            self.write(b"\n")
            time.sleep(_HEARTBEAT_SECONDS)


def answer(request: Request, stdin: BinaryIO, progress: Progress) -> Answer:
    folder = Path.home().resolve() / protocol.DATA_FOLDER / "teams" / request.team
    repo = folder / protocol.REPO
    context = Context(Place(repo, folder / protocol.STORE, repo / ".git", repo), progress, sites)
    result, failure = None, None
    try:
        with disk_errors():
            context.upgrade_store()
            if request.function:
                if missing := prepare.repo_and_refs(context, request):
                    return Answer(str(folder), missing_refs=missing)
                context = Context(context.place, progress, sites, request.remote_main)
                result = _call(context, request, stdin, folder)
    except AgenthomeError as error:
        failure = snapshot.as_failure(error)
    snapshots = snapshot.take_all(Context(context.place, None, sites), request)
    return Answer(str(folder), schema.to_json_data(result), failure, snapshots=snapshots)


def _call(context: Context, request: Request, stdin: BinaryIO, folder: Path) -> object:
    module, _, name = str(request.function).partition(":")
    function = inspect.unwrap(getattr(import_module(module), name))
    shapes = typing.get_type_hints(function)
    arguments: dict[str, Any] = {
        key: schema.convert(value, shapes[key], "the request")
        for key, value in request.arguments.items()
    }
    if "context" in shapes:
        arguments["context"] = context
    if not request.agents:
        return function(**arguments)
    (agent,) = request.agents
    os.environ.update(request.variables)
    # An earlier call may still be running, if its link was cut.
    timeout = locks.time_for_a_land(context)
    with locks.agent(context, agent.name, "working on", timeout) if request.lock else nullcontext():
        if "agent" in shapes:
            arguments["agent"] = snapshot.load_record(context, agent)
        sent_files.add(context, request.attachments)
        prepare.receive(folder, request.attachments, stdin)
        return function(**arguments)


def main() -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)  # A handler, since children inherit "ignore".
    output = _Output()
    request = schema.convert(json.loads(sys.stdin.buffer.readline()), Request, "the request")
    output.write(protocol.encode(Line(answer=answer(request, sys.stdin.buffer, output.progress))))
    while sys.stdin.buffer.read(1 << 20):  # Or podman may lose the answer.
        pass
    os._exit(0)  # The heartbeat's thread may be writing.


if __name__ == "__main__":
    main()
