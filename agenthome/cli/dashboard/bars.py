"""The lines that show where you are, and which keys there are."""

from enum import Enum

from agenthome.cli.dashboard import actions
from agenthome.cli.dashboard.dialogs import key_hints
from agenthome.cli.dashboard.panes import Tab
from agenthome.cli.formatting import Span

_MOVING = {
    "1 2 3": "Show the agents, the backlog or the events",
    "↑ ↓ j k": "Select. J and K go ten rows at a time.",
    "tab ← →": "Show the agent's output, diff, task or report",
    "pgup pgdn": "Scroll that. Home and End go to its ends.",
}


class View(Enum):
    AGENTS = "Agents"
    BACKLOG = "Backlog"
    EVENTS = "Events"


def title(current: View, summary: list[Span], width: int) -> list[Span]:
    views = [
        (f" {number} {view.value} ", "reverse bold" if view is current else "")
        for number, view in enumerate(View, 1)
    ]
    if _length(views + summary) + 2 > width:
        summary = summary[2:]  # The number of agents matters least.
    return [*views, (" " * max(1, width - _length(views + summary) - 1), ""), *summary]


def tabs(key: str, current: Tab | None, width: int) -> list[Span]:
    spans = [("── ", "dim"), (f"{key} ", "bold")]
    if current:
        spans += [("─", "dim")]
        spans += [(f" {tab.value} ", "reverse bold" if tab is current else "") for tab in Tab]
    return [*spans, ("─" * (width - _length(spans)), "dim")]


def keys(view: View, width: int) -> list[Span]:
    """As many as fit. `?` shows the rest."""
    shown = [("tab", "pane"), *((key, does.label) for key, does in actions.BY_KEY.items())]
    shown = shown if view is View.AGENTS else [("pgup pgdn", "scroll")]
    always = {"?": "keys", "q": "quit"}
    while shown and _length(key_hints(dict(shown) | always)) > width + 2:
        shown.pop()
    *spans, (last, style) = key_hints(dict(shown) | always)
    return [*spans, (last.rstrip(), style)]


def all_keys() -> list[Span]:
    rows = _MOVING | {key: does.help for key, does in actions.BY_KEY.items()} | {"q": "Quit"}
    spans = [span for key, does in rows.items() for span in ((f"\n{key:<11}", "bold"), (does, ""))]
    return [("Keys", "bold"), *spans]


def _length(spans: list[Span]) -> int:
    return sum(len(text) for text, _ in spans)
