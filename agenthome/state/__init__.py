"""Where things are kept, and how they are read and written.

The store is `<git common dir>/agenthome/`, or `agents/instances/.agenthome/` with no repo:

    agents/<name>.json     the record, with the journal of an unfinished operation
    agents/<name>.bak      the record as of its last finished operation
    state/<id>/            an agent's logs, task, launch, and what provisioning put in its worktree
    archives/<archive>/    saved work
    reports/<name>/        delivery reports
    spares/<slot>.json     a worktree that is ready to be claimed
    guard/                 git hooks, and each agent's git settings
    python, bin/           the interpreter that hooks use, and `agenthome` for agents' PATH
    locks/                 never deleted: removing a held lock file admits a second holder
    trash/                 folders being deleted
"""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import hashlib as hashlib

    import filelock as filelock
    import platformdirs as platformdirs

    from agenthome.state import agents as agents
    from agenthome.state import event_reader as event_reader
    from agenthome.state import locate as locate
    from agenthome.state import trust as trust
else:
    __getattr__ = lazy.submodules(__name__)
    filelock = lazy.Module("filelock")
    hashlib = lazy.Module("hashlib")
    platformdirs = lazy.Module("platformdirs")
