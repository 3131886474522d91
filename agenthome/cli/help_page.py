"""The page of `agenthome --help`: the everyday commands first, then the rest by subject."""

import inspect
from typing import Any

from typer.core import TyperGroup

from agenthome.cli.invocation import Invocation

SECTIONS = {
    "Every day": "new status land attach open diff send",
    "Agents": "team checkpoints rewind exec dashboard events whoami",
    "Tasks": "task run report",
    "Reviewing and merging": "review conflicts sync submit pull revert",
    "Permissions": "lease secret access trust",
    "Set-up and upkeep": "init doctor blueprint host spares gc uninstall",
    "For other programs": "mcp worktree-hook",
}
"""Each command, or group of commands, under its heading."""


class Root(TyperGroup):
    context_class = Invocation

    def format_options(self, ctx: Any, formatter: Any) -> None:
        column = max(map(len, self.commands))
        for heading, names in SECTIONS.items():
            known = (name for name in names.split() if name in self.commands)
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(column), self._summary(name)) for name in known])
        with formatter.section("Options"):
            formatter.write_dl([option.get_help_record(ctx) for option in self.get_params(ctx)])

    def _summary(self, name: str) -> str:
        return inspect.cleandoc(self.commands[name].help or "").partition("\n\n")[0]
