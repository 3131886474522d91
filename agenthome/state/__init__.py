"""What agenthome stores about a team, and the locks and permissions around it.

The store is `<git common dir>/agenthome/`, or `agents/instances/.agenthome/` with no repo:

    agents/<name>.json     an agent's record, with the journal of an unfinished operation
    agents/<name>.bak      the record as last saved with no operation in progress
    state/<agent id>/      its logs, its processes, its signal, the id of its latest task,
                           its pull requests, and the reviews of its work
    backlog/<id>.json      a task for `run`, with its attempts
    run.json               exists from a run's start to its end
    tasks/<id>.json        every task
    events.jsonl           the event log
    secrets-changed        rewritten whenever a secret is set
    scrubbed/              a mark for each of the lead's keys that was removed from the logs
    archives/<archive>/    saved work
    reports/<name>/        delivery reports
    spares/<slot>.json     a worktree that is ready for the next add
    guard/                 git hooks, and each agent's git settings
    python, bin/           the Python that hooks use, and `agenthome` for agents' PATH
    locks/                 never deleted: removing a held lock file would let in a second holder
    trash/                 folders that are being deleted
"""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import hashlib as hashlib
    import tarfile as tarfile

    import filelock as filelock
    import platformdirs as platformdirs

    from agenthome.state import caller as caller
    from agenthome.state import event_reader as event_reader
    from agenthome.state import homes_folder as homes_folder
    from agenthome.state import locate as locate
    from agenthome.state import permissions as permissions
    from agenthome.state import records as records
    from agenthome.state import secrets as secrets
    from agenthome.state import settings_files as settings_files
    from agenthome.state import trust as trust
else:
    __getattr__ = lazy.submodules(__name__)
    filelock = lazy.Module("filelock")
    hashlib = lazy.Module("hashlib")
    tarfile = lazy.Module("tarfile")
    platformdirs = lazy.Module("platformdirs")
    caller = lazy.Module("agenthome.state.caller")
    homes_folder = lazy.Module("agenthome.state.homes_folder")
    settings_files = lazy.Module("agenthome.state.settings_files")
    secrets = lazy.Module("agenthome.state.secrets")
    trust = lazy.Module("agenthome.state.trust")
