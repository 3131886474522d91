"""`status`: a table of the agents, then what needs explaining, then the commands to type."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import agenthome
from agenthome.cli import agent_views
from agenthome.cli.formatting import (
    Grid,
    Output,
    Remark,
    Row,
    Span,
    Styled,
    page_width,
    width_of,
    wrapped,
)
from agenthome.errors import short_list
from agenthome.util.text import count

_NEVER_DROPPED = ("ACTIVITY", "TASK", "LINES")
_DROPPED_FIRST = (
    *("BRANCH", "BEHIND", "AHEAD", "TOKENS", "ROLE", "COST", "UNCOMMITTED"),
    *("HOST", "PR", "INTO"),
)
# These are said below the table, if it has no room for them.
_IN_WORDS = {"HOST": "on the host {}", "INTO": "lands on {}", "PR": "pull request {}"}
_LONGEST_NAME = 34
_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|\S)+"""


def listing(agents: Sequence[agenthome.Agent]) -> Iterator[Output]:
    if not agents:
        yield agent_views.NO_AGENTS
        return
    width, agents = page_width(), sorted(agents, key=_urgency)
    rows = [agent_views.cells(agent) for agent in agents]
    if all(agent.branch == agent.name for agent in agents):
        rows = [{**row, "BRANCH": None} for row in rows]
    if len({agent.profile for agent in agents}) == 1:
        rows = [{**row, "ROLE": None} for row in rows]
    table = _table(rows, width)
    yield Styled(table)
    headings = {text.strip() for text, _ in table[0]}
    notes = [note for pair in zip(agents, rows, strict=True) for note in _notes(*pair, headings)]
    if notes:
        yield ["", *(wrapped(note, width) for note in notes)]
    if commands := dict.fromkeys(agent.next_command for agent in agents if agent.next_command):
        yield ["", "Next:", *(_command_lines(command, width) for command in commands)]
    for problem in dict.fromkeys(agent.problem for agent in agents if agent.problem):
        yield map(Remark, wrapped(f"warning: {problem}", width))


def open_tasks(tasks: Sequence[agenthome.Task]) -> Iterator[str]:
    """With no agents, nothing else would show a reverted or a queued task."""
    if waiting := [task.id for task in tasks if task.state in ("failed", "queued")]:
        listed = f"{count(len(waiting), 'open task')}: {short_list(waiting)}"
        yield from wrapped(f"{listed}. See `agenthome task list`.", page_width())


def _urgency(agent: agenthome.Agent) -> tuple[bool, ...]:
    """Those that need a person, those in trouble, and those with finished work come first."""
    is_in_trouble = agent.state == "broken" or agent.task == "failed"
    has_finished_work = bool(agent.files and agent.next_command)
    return not agent.needs_person, not is_in_trouble, not has_finished_work, not agent.running


def _table(rows: list[Row], width: int) -> list[Sequence[Span]]:
    """A long name gets a line of its own, so that it can still be read and copied whole."""
    others = Grid({heading: row[heading] for heading in _NEVER_DROPPED} for row in rows)
    taken = sum(width_of(text) for text, _ in others.padded(width)[0])
    names = [str(row["NAME"]) for row in rows]
    long_names = {name for name in names if len(name) > min(width - taken, _LONGEST_NAME)}
    short_rows = ({**row, "NAME": " "} if row["NAME"] in long_names else row for row in rows)
    headings, *body = Grid(short_rows, dropped_first=_DROPPED_FIRST).padded(width)
    lines = [headings]
    for name, line in zip(names, body, strict=True):
        if name in long_names:
            lines.append([(name, "")])
        lines.append(line)
    return lines


def _notes(agent: agenthome.Agent, row: Row, headings: set[str]) -> Iterator[str]:
    if explanation := agent_views.explanation(agent):
        yield explanation
    facts = [words.format(row[h]) for h, words in _IN_WORDS.items() if row[h] and h not in headings]
    if facts:
        yield f"  {agent.name}: {'; '.join(facts)}"


def _command_lines(command: str, width: int) -> list[str]:
    """Broken with backslashes if need be, so that it can be pasted into a shell."""
    first, *words = re.findall(_SHELL_WORD, command)
    lines = [f"  {first}"]
    for word in words:
        if width_of(f"{lines[-1]} {word} \\") > width:
            lines[-1] += " \\"
            lines.append(f"    {word}")
        else:
            lines[-1] += f" {word}"
    return lines
