"""The `PermissionRequest` hook of a Claude Code that is not confined. It approves a task's check.

Allow rules are fixed at launch, so they miss a task that is assigned later. This hook does not run
for a command that a deny rule covers.
"""

import json
import sys
from pathlib import Path

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions.runtimes import allowed

_APPROVAL = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


def main(home: Path) -> None:
    command = json.load(sys.stdin)["tool_input"]["command"].strip()
    agent = Context(locate.locate(home)).caller.agent
    if agent and command in map(str.strip, allowed.open_checks(agent)):
        print(json.dumps({"hookSpecificOutput": _APPROVAL}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
