"""What agenthome stores about a team, and the locks around it.

The store is `<git common dir>/agenthome/`, or `agents/instances/.agenthome/` with no repo:

    format                 the number of this layout; `migrate.py` converts an older one
    agents/<name>.json     an agent's record, with the journal of an unfinished operation
    agents/<name>.bak      the record as last saved with no operation in progress
    agents/<name>.lands-on the branch that its work is for, if that is not main
    tasks/<id>.json        every task with its attempts, whether queued or assigned by hand
    state/<agent id>/      its logs, its processes, its pull requests, and the reviews of its work
        task.json          the ids of its tasks
        inbox/             what it writes itself, such as its signal
        status-cache/      what makes the next `status` quicker; deleted when it retires
    run.json               exists from a run's start to its end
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
