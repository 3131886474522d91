"""The screen: its three views, its selection and its keys."""

import threading
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from agenthome.cli.dashboard import actions, bars, panes, tables
from agenthome.cli.dashboard.bars import View
from agenthome.cli.dashboard.dialogs import Question
from agenthome.cli.dashboard.jobs import ActiveJobs, Job
from agenthome.cli.dashboard.panes import Feed, Tab
from agenthome.cli.dashboard.tables import Selectable
from agenthome.cli.dashboard.widgets import Pager, Rows, as_text
from agenthome.cli.formatting import Span
from agenthome.results.agents import AgentSummary
from agenthome.results.overview import Overview
from agenthome.team import Team
from agenthome.util import parallel

_SECONDS_BETWEEN_AGES = 5
_LOADING = Overview()

_ACTIONS = {
    **{str(number): f"view('{view.name}')" for number, view in enumerate(View, 1)},
    "up,k": "select(-1)",
    "down,j": "select(1)",
    "K": "select(-10)",
    "J": "select(10)",
    "tab,right": "pane(1)",
    "shift+tab,left": "pane(-1)",
    "pageup": "turn('page_up')",
    "pagedown,space": "turn('page_down')",
    "home": "turn('home')",
    "end": "turn('end')",
    **{key: f"act('{key}')" for key in actions.BY_KEY},
    "question_mark": "help",
    "q,ctrl+c,ctrl+q": "leave",
}


class Changed(Message):
    """Any thread may post this."""


class Main(Screen[None]):
    # With priority, each key's action has ended before the next key is looked at.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, action, priority=True) for keys, action in _ACTIONS.items()
    ]

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._team, self._jobs = Team.open(folder), ActiveJobs(self.app, folder, self._redraw_soon)
        self._overview = _LOADING
        self._view, self._tab = View.AGENTS, Tab.OUTPUT
        self._table = Selectable("")
        self._selected: dict[View, tuple[str, int]] = {}
        """The key, which the selection follows, and the row, for when that key is gone."""
        self._feed: Feed | None = None
        self._shown: dict[str, Text] = {}
        self._is_redraw_pending = False
        self._stop = threading.Event()

    def compose(self) -> ComposeResult:
        yield from (Static(id=name) for name in ("title", "problems", "progress", "heading"))
        yield Rows()
        yield from (Static(id=name) for name in ("tabs", "troubles"))
        yield Pager()
        yield from (Static(id=name) for name in ("status", "keys"))

    def on_mount(self) -> None:
        parallel.in_thread(self._watch)
        self.set_interval(_SECONDS_BETWEEN_AGES, self._draw)

    def on_unmount(self) -> None:
        self._stop.set()
        self._follow(None)

    def on_resize(self) -> None:
        self._draw()

    def _watch(self) -> None:
        try:
            for overview in self._team.watch(self._stop):
                self._overview = overview
                self._redraw_soon()
        except Exception as error:  # Better to end than to go on showing an old picture.
            self.app.call_from_thread(self.app.exit, error)

    def _redraw_soon(self) -> None:
        if not self._is_redraw_pending:
            self._is_redraw_pending = True
            self.post_message(Changed())

    def on_changed(self) -> None:
        self._is_redraw_pending = False
        self._draw()

    # Drawing

    def _draw(self) -> None:
        overview, width = self._overview, self.app.size.width
        if overview is _LOADING:
            self._table = Selectable("Loading…")
        elif self._view is View.EVENTS:
            self._table = Selectable("")
        else:
            make = tables.of_agents if self._view is View.AGENTS else tables.of_tasks
            self._table = make(overview, width)
        key, row = self._selection()
        team = overview.agents if self._view is View.AGENTS else ()
        agent = next((agent for agent in team if agent.name == key), None)
        self._follow(agent)
        self.query_one(Rows).show(self._table.rows, row)
        doing = list(self._jobs.doing.values())
        troubles = "\n".join(tables.troubles(overview, agent)) if agent else ""
        self._say(
            title=bars.title(self._view, tables.summary(overview), width),
            problems=[("\n".join(overview.problems), "bold red")],
            progress=tables.progress(overview) if self._view is View.BACKLOG else [],
            heading=[(self._table.heading, "bold")],
            tabs=bars.tabs(key, self._tab if agent else None, width) if key else [],
            troubles=[(troubles, "red")],
            status=[("\n".join(doing) or self._jobs.outcome, "italic" if doing else "bold")],
            keys=bars.keys(self._view, width),
        )
        self._draw_pager(overview, key)

    def _draw_pager(self, overview: Overview, key: str | None) -> None:
        pager = self.query_one(Pager)
        task = next((task for task in overview.tasks if task.id == key), None)
        if self._view is View.EVENTS:
            pager.show(View.EVENTS, tables.events(overview, self.app.size.width), follows=True)
        elif feed := self._feed:
            pager.show(feed, feed.content.lines, follows=feed.tab is Tab.OUTPUT)
        else:
            pager.show(key, panes.task_lines(task) if task else [])

    def _say(self, **parts: list[Span]) -> None:
        """A part with nothing to say takes no room. One that has not changed is not drawn again."""
        for name, spans in parts.items():
            if (text := as_text(*spans)) != self._shown.get(name):
                self._shown[name], widget = text, self.query_one(f"#{name}", Static)
                widget.update(text)
                widget.display = bool(text)

    def _follow(self, agent: AgentSummary | None) -> None:
        subject = panes.subject_of(agent, self._overview.tasks) if agent else None
        feed = self._feed
        if feed and agent and subject and (feed.tab, feed.name) == (self._tab, agent.name):
            feed.update(subject)
            return
        if feed:
            feed.close()
        self._feed = Feed(self._team, self._tab, subject, self._redraw_soon) if subject else None

    # The selection

    def _selection(self) -> tuple[str | None, int]:
        keys = self._table.keys
        if not keys:
            return None, 0
        key, row = self._selected.get(self._view, ("", 0))
        return self._select(keys.index(key) if key in keys else row)

    def _select(self, row: int) -> tuple[str, int]:
        row = max(0, min(row, len(self._table.keys) - 1))
        self._selected[self._view] = (self._table.keys[row], row)
        return self._selected[self._view]

    # Keys

    def action_view(self, name: str) -> None:
        self._view, self._jobs.outcome = View[name], ""
        self._draw()

    def action_select(self, step: int) -> None:
        self._jobs.outcome = ""
        if self._table.keys:
            self._select(self._selection()[1] + step)
            self._draw()
        else:
            self.query_one(Pager).scroll_relative(y=step, animate=False)

    def on_rows_clicked(self, message: Rows.Clicked) -> None:
        self.action_select(message.row - self._selection()[1])

    def action_pane(self, step: int) -> None:
        order = list(Tab)
        self._tab = order[(order.index(self._tab) + step) % len(order)]
        self._draw()

    def action_turn(self, where: str) -> None:
        getattr(self.query_one(Pager), f"scroll_{where}")(animate=False)

    async def action_act(self, key: str) -> None:
        if feed := self._feed:
            job = Job(self._jobs, feed.subject.agent, feed.content.commit)
            await self._jobs.start(job.perform(actions.BY_KEY[key].action))

    async def action_help(self) -> None:
        await self._jobs.start(self._jobs.show(Question(bars.all_keys())))

    async def action_leave(self) -> None:
        await self._jobs.start(self._leave())

    async def _leave(self) -> None:
        doing = "\n".join(self._jobs.doing.values())
        detail = f"\n{doing}\n\nQuitting interrupts that, as Ctrl-C would. Nothing is lost."
        question = Question([("Quit now?", "bold"), (detail, "")], {"y": "quit"})
        if not doing or await self._jobs.show(question):
            self.app.exit()


class Dashboard(App[Exception], inherit_bindings=False):
    CSS_PATH = "dashboard.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, folder: str) -> None:
        super().__init__(ansi_color=True)
        self.theme, self._folder = "ansi-dark", folder

    def get_default_screen(self) -> Main:
        return Main(self._folder)


def run(folder: str) -> int:
    Team.open(folder)  # Refuse a wrong folder before the screen is taken over.
    dashboard = Dashboard(folder)
    if error := dashboard.run():
        raise error
    return dashboard.return_code or 0
