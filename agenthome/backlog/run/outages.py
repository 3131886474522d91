"""What a run does when a worker's provider will not serve it. None of this uses an attempt."""

import os
import time
from datetime import datetime

from agenthome.backlog import availability
from agenthome.backlog.availability import Unavailable
from agenthome.backlog.run.worker import Worker
from agenthome.errors import FailedError
from agenthome.project.agent import Agent
from agenthome.project.site import Outage, Session
from agenthome.project.task import Wait
from agenthome.sessions import window
from agenthome.sessions.runtimes import provider_errors
from agenthome.util.text import cut, duration

MAX_IN_A_ROW = 20

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 1800
_LATEST_RESET_SECONDS = 32 * 86400  # No plan counts its usage over more than a month.
_MAX_WORDS = 300


def find(session: Session, last_lines: list[str]) -> Outage | None:
    """The outage that made a run fail, if one did."""
    if not session.failed:
        return None
    if session.outage:
        return session.outage.replace(message=session.failure or "".join(last_lines[:1]))
    if session.exit_status == os.EX_TEMPFAIL:  # This is how a user's own runtime tells of one.
        return Outage("down", session.detail or "")
    if session.failure or (session.exit_status or 0) < 0:  # It has said why, or had no time to.
        return None
    return provider_errors.from_output(last_lines)


def wait_out(worker: Worker, agent: Agent, outage: Outage) -> None:
    runtime, words = agent.record.runtime, cut(worker.context.masked(outage.message), _MAX_WORDS)
    if outage.cause == "down":
        pause(worker, agent, f"its provider is not available: {words}")
    elif outage.cause == "limit":
        _wait_for_reset(worker, runtime, outage.resets_at, words)
    else:
        trouble = "is signed out" if outage.cause == "login" else "has no credit left"
        reason = f"{runtime} {trouble}{agent.on_host}: {words}"
        is_news = availability.record(worker.context, runtime, Unavailable(outage.cause, reason))
        if worker.wait_for(Wait.ACCOUNT, reason) and is_news:
            worker.tell(f"paused, since {reason}")


def pause(worker: Worker, agent: Agent, reason: str) -> None:
    """The agent keeps its place and its work, and goes on with the same attempt later."""
    seconds = _pause_seconds(worker)
    agent.site.call(window.forget_exit)
    _count(worker, Wait.PROVIDER, reason, time.time() + seconds)
    worker.tell(f"paused for {seconds:g} s, since {reason}")


def when(moment: float) -> str:
    """A time to come, as in `05:17 UTC (in 2h 5m)`, with its date unless that is today."""
    local = datetime.fromtimestamp(moment).astimezone()
    day = "" if local.date() == datetime.now().date() else f"{local:%Y-%m-%d} "
    return f"{day}{local:%H:%M %Z} (in {duration(moment - time.time())})"


def _wait_for_reset(worker: Worker, runtime: str, resets_at: float | None, words: str) -> None:
    """The agent gives up its place, since the workers of another runtime could use it."""
    if resets_at is None or not 0 < resets_at - time.time() < _LATEST_RESET_SECONDS:
        resets_at = time.time() + _pause_seconds(worker)
    reason = f"{runtime} is at its usage limit: {words}"
    availability.record(worker.context, runtime, Unavailable("limit", reason, resets_at))
    moment = when(resets_at)
    # What is stored is read later, so it does not say how long that is from now.
    _count(worker, Wait.ACCOUNT, f"until {moment.partition(' (')[0]}, {reason}", 0)
    worker.tell(f"until {moment}, {reason}")


def _count(worker: Worker, wait: Wait, reason: str, until: float) -> None:
    """After too many outages, the attempt is left for the next run."""
    number = worker.attempt.outages + 1
    if number < MAX_IN_A_ROW:
        worker.wait_for(wait, reason, outages=number, paused_until=until)
        return
    worker.wait_for(wait, reason, outages=0, paused_until=0)
    raise FailedError("outage", f"{reason} ({number} times)", "Run again when it is back.")


def _pause_seconds(worker: Worker) -> float:
    return float(min(_FIRST_PAUSE_SECONDS * 2**worker.attempt.outages, _LONGEST_PAUSE_SECONDS))
