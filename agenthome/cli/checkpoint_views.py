"""Checkpoints as text."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from agenthome.cli.formatting import Grid, Row
from agenthome.errors import short_list
from agenthome.results.checkpoints import Checkpoint, Rewound
from agenthome.util.text import count, duration, printable


def age(checkpoint: Checkpoint) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(checkpoint.time)).total_seconds()
    return f"{duration(seconds)} ago"


def table(name: str, checkpoints: Sequence[Checkpoint]) -> Grid:
    rows: Iterable[Row] = (
        {
            "ID": checkpoint.id,
            "TAKEN": age(checkpoint),
            "REASON": checkpoint.reason,
            "COMMIT": (checkpoint.commit or "")[:10],
            "UNCOMMITTED": str(len(checkpoint.paths)),
            "CHANGED": short_list(checkpoint.changed, 3),
            "LEFT OUT": (short_list(checkpoint.left_out, 2), "yellow"),
        }
        for checkpoint in checkpoints
    )
    return Grid(rows, f"{name} has no checkpoints yet.", ("COMMIT", "UNCOMMITTED"))


def details(checkpoint: Checkpoint) -> list[str]:
    where = f"{(checkpoint.commit or 'no commit')[:10]} on {checkpoint.branch or 'no branch'}"
    lists = {
        "Uncommitted": checkpoint.paths,
        "Changed since the one before": checkpoint.changed,
        "Left out": checkpoint.left_out,
    }
    return [
        f"{age(checkpoint)}, {checkpoint.reason}, at {where}",
        *(
            f"{name}: {short_list(map(printable, paths), 30)}"
            for name, paths in lists.items()
            if paths
        ),
    ]


def rewound(result: Rewound) -> list[str]:
    name, paths = result.agent, count(len(result.paths), "path")
    listed = f": {short_list(result.paths, 10)}" if result.paths else ""
    if result.saved is None:
        return [
            f"Would rewind {name} to checkpoint {result.checkpoint}, and change {paths}{listed}."
        ]
    return [
        f"Rewound {name} to checkpoint {result.checkpoint}, and changed {paths}{listed}.",
        f"To undo that: agenthome rewind {name} {result.saved}",
    ]
