"""Checkpoints as text."""

from collections.abc import Iterator, Sequence

from agenthome.agents.checkpoints.times import age
from agenthome.cli.formatting import (
    Output,
    Span,
    Styled,
    one_line,
    padded,
    page_width,
    shortened,
    width_of,
)
from agenthome.errors import short_list
from agenthome.results.checkpoints import BranchMove, Checkpoint, Rewound
from agenthome.util.text import count, printable

_KINDS = {"A": "added", "M": "modified", "D": "deleted", "!": "ignored"}


def listing(name: str, checkpoints: Sequence[Checkpoint]) -> Output:
    if not checkpoints:
        return f"{name} has no checkpoints yet."
    rows = [(c.id, age(c.time), printable(c.reason)) for c in checkpoints]
    sizes = [max(map(width_of, column)) + 2 for column in zip(*rows, strict=True)]
    width = page_width()
    lines: list[list[Span]] = []
    for checkpoint, row in zip(checkpoints, rows, strict=True):
        number, *cells = map(padded, row, sizes)
        commit = one_line(_commit(checkpoint), max(width - sum(sizes), 12))
        lines.append([(number, "bold"), ("".join(cells) + commit, "")])
        lines += ([(" " * sizes[0], ""), span] for span in _contents(checkpoint, width - sizes[0]))
    return Styled(lines)


def details(checkpoint: Checkpoint) -> list[str]:
    return [
        f"{age(checkpoint.time)}, {printable(checkpoint.reason)}",
        one_line(f"On {checkpoint.branch or 'no branch'}, at {_commit(checkpoint)}", 100),
        *(text for text, _ in _contents(checkpoint, 600)),
    ]


def _commit(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.commit[:7]} {checkpoint.subject}" if checkpoint.commit else "no commit"


def _contents(checkpoint: Checkpoint, width: int) -> Iterator[Span]:
    """What it has that its branch does not."""
    if checkpoint.lost_commits:
        yield f"{count(checkpoint.lost_commits, 'commit')} that no branch has now", "yellow"
    marks = dict.fromkeys(checkpoint.paths, "M")
    marks |= dict.fromkeys(checkpoint.added, "A") | dict.fromkeys(checkpoint.deleted, "D")
    marks |= dict.fromkeys(checkpoint.ignored, "!")
    if marks:
        numbers = {kind: list(marks.values()).count(mark) for mark, kind in _KINDS.items()}
        counts = ", ".join(f"{number} {kind}" for kind, number in numbers.items() if number)
        # What tells it from the checkpoint before comes first.
        changed = set(checkpoint.changed)
        paths = sorted(marks, key=lambda path: (marks[path] == "!", path not in changed))
        yield _fitted(counts, [f"{marks[path]} {path}" for path in paths], width), ""
    else:
        yield "nothing uncommitted", "dim"
    if checkpoint.left_out:
        yield _fitted("left out", checkpoint.left_out, width), "yellow"


def _fitted(label: str, items: Sequence[str], width: int) -> str:
    """As many of the items as fit, and at least a part of the first."""
    for most in range(min(len(items), 30), 0, -1):
        line = printable(f"{label}: {short_list(items, most)}")
        if width_of(line) <= width:
            return line
    rest = f" and {len(items) - 1} more" if items[1:] else ""
    room = max(width - len(f"{label}: {rest}"), 12)
    return f"{label}: {shortened(printable(items[0]), room)}{rest}"


def rewound(result: Rewound) -> list[str]:
    name, width, is_dry = result.agent, page_width() - 2, result.saved is None
    verb, what = "Would rewind" if is_dry else "Rewound", name
    if result.only:
        what = f"{short_list(result.only, 2)} of {name}"
    removed = set(result.removed)
    lists = {
        "restore" if is_dry else "restored": [p for p in result.paths if p not in removed],
        "remove" if is_dry else "removed": result.removed,
        "only in the index": result.index_only,
    }
    changes = [_fitted(label, paths, width) for label, paths in lists.items() if paths]
    if result.head:
        changes.append(f"HEAD goes back to {result.head}")
    changes += (line for move in result.branches for line in _moved(move))
    changes += (one_line(f"a stash entry comes back: {text}", width) for text in result.stashes)
    lines = [
        f"{verb} {what} to checkpoint {result.checkpoint} ({age(result.time)}, {result.reason}).",
        *(f"  {change}" for change in changes or ["no file or commit differs"]),
    ]
    if result.can_undo:
        lines.append(f"To undo that: agenthome rewind {name} {result.saved}")
    return lines


def _moved(move: BranchMove) -> Iterator[str]:
    if move.was_deleted:
        yield f"the branch {move.branch} comes back"
    if move.leaving:
        verb = "leaves" if move.leaving == 1 else "leave"
        yield f"{count(move.leaving, 'commit')} {verb} the branch {move.branch}"
    if move.returning:
        verb = "comes" if move.returning == 1 else "come"
        yield f"{count(move.returning, 'commit')} {verb} back to the branch {move.branch}"
