"""Runs one `Team` method in a process of its own, so that it can be killed.

The process is forked from one that has the imports done. That saves a third of a second each time,
and lets a kill at a random moment fall on real work.
"""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from itertools import count

from agenthome import Team
from agenthome.project.store import records

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "psutil",
        "agenthome.team",
        "agenthome.hosts.sites",
        "agenthome.project.config.settings",
    ]
    + [f"agenthome.agents.{module}" for module in ("reset", "restore", "retire")]
)
INTERRUPTED = 130


@contextmanager
def begun(repo, *words, boundary=None):
    """A process that leads its own group, and is just starting on METHOD NAME [FLAG]..."""
    listening, ready = FORKS.Pipe(duplex=False)
    child = FORKS.Process(target=_work, args=(dict(os.environ), ready, repo, boundary, *words))
    child.start()
    try:
        ready.close()
        listening.recv()
        yield child
    finally:
        child.kill()
        child.join()


def killed_at(repo, boundary, *words):
    """Whether the operation had that many boundaries, and so died there by SIGKILL.

    A step has two: its start, and the moment between its work and its entry in the journal.
    """
    with begun(repo, *words, boundary=boundary) as child:
        child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def call(team, method, name, *flags):
    arguments = [name, "coordinator"] if method == "add" else [name]
    getattr(team, method)(*arguments, **dict.fromkeys(flags, True))


def _work(env, ready, repo, fatal_boundary, *words):
    os.setsid()
    # A shell starts its background jobs with SIGINT ignored, and Python leaves it that way.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(env)
    boundaries = count(1)

    def boundary():
        if next(boundaries) == fatal_boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def preceded(function):
        return lambda *args: boundary() or function(*args)

    records.save, records.delete = preceded(records.save), preceded(records.delete)
    team = Team.open(repo, progress=lambda event: event.kind == "step" and boundary())
    try:
        ready.send(None)
        call(team, *words)
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)
    os._exit(0)  # At once, so that a random kill is not spent on Python's own exit.
