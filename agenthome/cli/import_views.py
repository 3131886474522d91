"""What `task import` prints."""

from collections import Counter
from collections.abc import Iterator

import agenthome
from agenthome.cli.formatting import Grid, Output, one_line
from agenthome.errors import short_list
from agenthome.util.text import count

_MAX_TITLE = 60


def summary(result: "agenthome.Imported", *, dry_run: bool) -> Iterator[Output]:
    verbs = ("Added", "Updated", "Closed", "Dropped")
    if dry_run:
        verbs = ("Would add", "Would update", "Would close", "Would drop")
        yield from _understood(result)
    groups = (result.added, result.updated, result.closed, result.dropped, result.unchanged)
    for verb, ids in zip((*verbs, "Did not change"), groups, strict=True):
        if ids:
            yield f"{verb} {count(len(ids), 'task')}: {short_list(ids)}"
    if result.skipped and not dry_run:
        reasons = Counter(item.reason for item in result.skipped).most_common()
        why = short_list((f"{reason} ({number})" for reason, number in reasons), between="; ")
        yield f"Skipped {count(len(result.skipped), 'item')}: {why}"
    if not result.tasks:
        yield "There is nothing to do."


def _understood(result: "agenthome.Imported") -> Iterator[Output]:
    if result.tasks:
        yield Grid(
            {"TASK": task.id, "AFTER": short_list(task.after), "GOAL": task.goal.partition("\n")[0]}
            for task in result.tasks
        )
        yield ""
    if result.skipped:
        yield f"Would skip {count(len(result.skipped), 'item')}:"
        for item in result.skipped:
            name = one_line(f"{item.id or ''} {item.title}", _MAX_TITLE)
            yield f"  {name}: {one_line(item.reason)}"
        yield ""
