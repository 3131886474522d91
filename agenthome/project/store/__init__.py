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
