"""Noticing that a red main is green again, so that the work which waits for it can land."""

from agenthome.backlog.run.world import Limits
from agenthome.git import refs
from agenthome.landing import gates, land
from agenthome.landing.evidence import red_main
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import main_checks, task_store
from agenthome.project.store.main_checks import MainCheck
from agenthome.project.task import Task, Wait
from agenthome.util.text import now


class MainWatch:
    def __init__(self, context: Context, limits: Limits) -> None:
        self._context, self._is_on, self._started = context, not limits.no_check, now()
        self._checked: set[tuple[str, str | None]] = set()
        self._tried_together: set[str] = set()

    def red(self) -> list[MainCheck]:
        return main_checks.red(self._context) if self._is_on else []

    def due(self) -> MainCheck | None:
        """A red branch that has moved, or was found red before this run. Each is given once."""
        for known in self.red():
            tip = refs.unchecked_tip(self._context.repo, known.branch)
            is_current = tip == known.commit and known.time > self._started
            if not is_current and (known.branch, tip) not in self._checked:
                self._checked.add((known.branch, tip))
                return known
        return None

    def try_together(self, tasks: list[Task]) -> bool:
        """Each waiting task may fix only a part of main. Returns whether any are tried."""
        waiting = {attempt.agent for task in tasks if (attempt := task.waiting_for(Wait.MAIN))}
        if len(waiting) < 2 or waiting <= self._tried_together:
            return False
        self._tried_together = waiting
        _offer_again(self._context)
        return True


def check_again(context: Context, known: MainCheck) -> None:
    """If it is still red, the work that waits may now be what it lacks."""
    with land.turn(context, [], f"checking {known.branch}") as context:
        record, tip = known.checked_for, refs.unchecked_tip(context.repo, known.branch)
        agent = context.find_agent(record.name)
        if agent is None or agent.id != record.id:
            agent = None if record.host else Agent(context, record)
        if agent and tip and context.settings.land.command:
            gates.require_usable_settings(context, context.main_tip())
            red_main.find_out(agent, known.branch, tip)
        else:
            main_checks.forget(context, known.branch)
    _offer_again(context)


def _offer_again(context: Context) -> None:
    with task_store.locked(context):
        for task in task_store.backlog(context):
            if attempt := task.waiting_for(Wait.MAIN):
                offered = task.with_attempt(attempt.agent, waits_for=Wait.LANDING, reason=None)
                task_store.save(context, offered)
