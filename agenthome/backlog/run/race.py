"""Choosing the winner of a race: the first to be verified, unless a ready rival is proven."""

from collections.abc import Iterator, Sequence

from agenthome.agents.workspace import health
from agenthome.backlog.run import observe
from agenthome.backlog.run.worker import Worker
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.landing import gates, land
from agenthome.landing.delivery import LandOptions, read_delivery
from agenthome.landing.evidence import checks
from agenthome.project.store import task_store
from agenthome.project.task import TaskState
from agenthome.results import Evidence
from agenthome.util.text import now


def ready_rivals(worker: Worker) -> list[str]:
    """The task's other workers that have delivered by now, and so stay in the race."""
    context = worker.context
    task = task_store.get(context, worker.task.id)
    ready = (TaskState.DELIVERED, TaskState.VERIFIED)
    rivals = task.rivals_of(worker.name)
    return [rival.agent for rival in rivals if observe.look(context, task, rival).state in ready]


def winners(verified: Sequence[Worker]) -> Iterator[Worker]:
    """One worker for each task. Its rivals are called off."""
    by_task: dict[str, list[Worker]] = {}
    for worker in verified:
        by_task.setdefault(worker.task.id, []).append(worker)
    for workers in by_task.values():
        if not workers[0].task.rivals_of(workers[0].name):
            yield workers[0]
            continue
        winner, reason = _choose(sorted(workers, key=_time_of_signal))
        _call_off_rivals(winner, reason)
        if not observe.look(winner.context, winner.task, winner.attempt).awaits_review:
            yield winner


def _choose(workers: list[Worker]) -> tuple[Worker, str]:
    """Returns the winner, and what the others are told."""
    first = workers[0]
    if len(workers) == 1 or first.limits.no_check:
        return first, f"{first.name} was first"
    passed = []
    for worker in workers:
        evidence = _evidence(worker)
        if evidence == "proven":
            return worker, f"{worker.name}'s work is proven"
        if evidence:
            passed.append(worker)
    if passed and passed[0] is not first:
        return passed[0], f"{passed[0].name} was the first whose work can land"
    return first, f"{first.name} was first"


def _evidence(worker: Worker) -> Evidence | None:
    """None if the merge fails a gate. The winner's own land reports any such error."""
    options = LandOptions(check_only=True, prove=True)
    try:
        with disk_errors(), land.turn(worker.context, [worker.name], "comparing") as context:
            gates.require_usable_settings(context, context.main_tip())
            delivery = read_delivery(health.load_healthy(context, worker.name), options)
            merged = gates.check_merge(delivery, delivery.branch_tip())
            return gates.check_tests([merged], checks.command(context, no_check=False))[0].evidence
    except AgenthomeError:
        return None


def _time_of_signal(worker: Worker) -> str:
    verdict = worker.attempt.verdict
    return verdict.signal.time if verdict and verdict.signal else ""


def _call_off_rivals(winner: Worker, reason: str) -> None:
    winner.change(lambda task: task.with_rest_called_off(reason, now(), keep=[winner.name]))
