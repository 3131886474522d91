"""Answering one request from the lead. If the link is cut, all work but a check goes on."""

import inspect
import json
import os
import signal
import sys
import threading
import typing
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import sites
from agenthome.hosts.far_side import prepare, snapshot
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Answer, HostRequest, Line
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.locate import Place
from agenthome.project.store import locks
from agenthome.results.progress import Progress
from agenthome.sessions.process import project_hooks
from agenthome.util import parallel

_HEARTBEAT_SECONDS = 1


def main(team: str) -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)  # A handler, since children inherit "ignore".
    # No child process gets the real stdout, since one that lives on would hold it open.
    stdout, lock = open(os.dup(1), "wb"), threading.Lock()  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def say(line: Line | None = None) -> None:
        with lock:
            try:
                stdout.write(protocol.encode(line) if line else b"\n")
                stdout.flush()
            except OSError:
                project_hooks.LEAD_IS_GONE.set()

    with parallel.repeating(say, _HEARTBEAT_SECONDS):
        data = json.loads(sys.stdin.buffer.readline())
        request = schema.convert(data, HostRequest, "the request")
        say(Line(answer=_answer(team, request, lambda event: say(Line(progress=event)))))
        while sys.stdin.buffer.read(1 << 20):  # Or podman may lose the answer.
            pass
    os._exit(0)  # The heartbeat's thread may be writing.


def _answer(team: str, request: HostRequest, progress: Progress) -> Answer:
    folder = Path.home().resolve() / protocol.DATA_FOLDER / "teams" / team
    repo = folder / protocol.REPO
    place = Place(repo, folder / protocol.STORE, repo / ".git", repo)
    result, failure = None, None
    try:
        with disk_errors():
            context = Context(place, progress, sites).upgrade_store()
            if request.function:
                if missing := prepare.repo_and_refs(context, request):
                    return Answer(str(folder), missing_refs=missing)
                result = _call(Context(place, progress, sites, request.remote_main), request)
    except AgenthomeError as error:
        failure = snapshot.as_failure(error)
    snapshots = snapshot.take_all(Context(place, None, sites), request)
    return Answer(str(folder), schema.to_json_data(result), failure, snapshots=snapshots)


def _call(context: Context, request: HostRequest) -> object:
    module, _, name = str(request.function).partition(":")
    function = inspect.unwrap(getattr(import_module(module), name))
    shapes = typing.get_type_hints(function)
    first, *others = inspect.signature(function).parameters
    given = dict(zip(others, request.args, strict=False)) | request.kwargs
    arguments = {key: schema.convert(given[key], shapes[key], "the request") for key in given}
    if not request.agents:
        return function(context, **arguments)
    (watched,) = request.agents
    os.environ.update(request.variables)
    # An earlier call may still be running, if its link was cut.
    lock = locks.agent(context, watched.name, "working on", locks.time_for_a_land(context))
    with lock if request.lock else nullcontext():
        subject: object = context
        if shapes[first] is not Context:
            subject = snapshot.load_agent(context, watched, is_locked=request.lock)
        prepare.receive(context, request.attachments)
        return function(subject, **arguments)


if __name__ == "__main__":
    main(sys.argv[1])
