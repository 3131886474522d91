"""Run by the pre-commit hook when its quick check cannot pass a commit. Checks the whole lease."""

import sys
from contextlib import suppress
from pathlib import Path

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.guard import install
from agenthome.guard.lease import check
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.util.text import printable


def refusal_lines(name: str) -> list[str]:
    try:
        with disk_errors():
            context = Context(locate.locate(Path.cwd()))
            agent = context.agent(name)
            result = check.of_agent(agent, staged=True)
    except AgenthomeError as error:
        return [f"agenthome: the lease could not be checked: {error}", error.hint]
    with suppress(OSError):  # The lease may have changed. A sandbox cannot write this.
        install.write_quick_check(agent)
    if result.ok:
        return []
    return [
        f"agenthome: this commit is outside {name}'s lease.",
        *(f"  {violation.path}: {violation.reason}" for violation in result.violations),
        "Unstage these files with `git restore --staged PATH`. "
        "If you need to change them, report it to your lead.",
    ]


if __name__ == "__main__":
    sys.exit("\n".join(map(printable, refusal_lines(sys.argv[1]))) or None)
