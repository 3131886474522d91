"""Running `setup` and `land.check` on an agent's code where the agent itself runs.

A sandbox goes with the agent's record, so only a host needs anything here.
"""

from dataclasses import dataclass, replace

from agenthome import hosts
from agenthome.errors import CheckError
from agenthome.landing import merge_check
from agenthome.results.tasks import CheckRun
from agenthome.state import locks
from agenthome.state.agent import Agent
from agenthome.util import files

_MAX_LOG_BYTES = 1 << 20


@dataclass(frozen=True)
class _FailedThere:
    message: str
    hint: str
    step: str
    run: CheckRun
    end_of_log: str


def place_of(agent: Agent) -> object:
    """Agents for which this is equal can have their work checked together."""
    return agent.record.sandbox, agent.record.machine_key


def run(agent: Agent, commit: str, check: str, label: str) -> CheckError | None:
    """Returns the failure, if there is one. `label` starts the names of the logs."""
    logs = agent.state_folder / "logs" / label
    if agent.host is None:
        try:
            merge_check.run(agent, commit, check, logs)
        except CheckError as error:
            return error
        return None
    hosts.branch.share(agent, "merge", commit)
    failed = hosts.call.run(agent, _run_on_host, commit, check)
    if failed is None:
        return None
    log = logs.with_name(f"{label}-{failed.step}.log")
    files.write(log, agent.context.masked(failed.end_of_log), 0o600)
    check_run, output = replace(failed.run, log=log), "\n".join(failed.run.tail[-20:])
    details = {"step": failed.step, "log": log, "output": output, "check": check_run}
    return CheckError(
        "check_failed", f"{failed.message} on {agent.host.name}", failed.hint, **details
    )


def _run_on_host(agent: Agent, commit: str, check: str) -> _FailedThere | None:
    logs = agent.state_folder / "logs/landing"
    # The check of an earlier call may still be running, if its link was cut.
    with locks.held(
        agent.context, "land", f"checking {agent.name}", locks.time_for_a_land(agent.context)
    ):
        merge_check.clean_up(agent)
        try:  # Nothing would ever remove kept dependencies from a host.
            merge_check.run(agent, commit, check, logs, keep=False)
        except CheckError as error:
            failed = error.details["check"]
            assert isinstance(failed, CheckRun)
            end = failed.log.read_bytes()[-_MAX_LOG_BYTES:].decode(errors="replace")
            return _FailedThere(error.message, error.hint, str(error.details["step"]), failed, end)
    return None
