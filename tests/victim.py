"""Run one `Team` method, and die by SIGKILL at the Nth boundary between its steps.

There are two boundaries to a step: its start, and the moment between its work and its entry in the
journal. With N = 0 it says that it is ready, for a test that does the killing itself.

    python victim.py REPO N METHOD NAME [FLAG]...
"""

import os
import signal
import sys

import filelock  # noqa: F401  Imported early, so that random kills fall on real work.
import git  # noqa: F401

from agenthome import Team
from agenthome.provision import add, restore, retire  # noqa: F401
from agenthome.store import records

repo, left, method, name, *flags = sys.argv[1:]
left = int(left)


def boundary(*_):
    global left
    left -= 1
    if left == 0:
        os.kill(os.getpid(), signal.SIGKILL)


def preceded(function):
    return lambda *args: boundary() or function(*args)


records.save, records.delete = preceded(records.save), preceded(records.delete)
team = Team.open(repo, progress=lambda event: event.kind == "step" and boundary())
print("ready", flush=True)
arguments = [name, "coordinator"] if method == "add" else [int(name) if name.isdigit() else name]
getattr(team, method)(*arguments, **dict.fromkeys(flags, True))
os._exit(0)  # At once, so that a random kill is not spent on Python's own exit.
