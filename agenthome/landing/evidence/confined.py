"""Running `setup` and `land.check` on an agent's code where the agent itself runs."""

from dataclasses import replace

from agenthome.errors import CheckError
from agenthome.landing import merge_check
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import locks
from agenthome.results.tasks import CheckRun
from agenthome.util import files
from agenthome.util.value import Value

_MAX_LOG_BYTES = 1 << 20


class _Failed(Value):
    message: str
    hint: str
    step: str
    run: CheckRun
    end_of_log: bytes


def place_of(agent: Agent) -> object:
    """Agents for which this is equal can have their work checked together."""
    return agent.record.sandbox, agent.record.machine_key


def run(agent: Agent, commit: str, check: str, label: str) -> CheckError | None:
    """Returns the failure, if there is one. `label` starts the names of the logs."""
    agent.site.share("merge", commit)
    failed = _run(agent, commit, check, label, not agent.is_confined)
    if failed is None:
        return None
    log = agent.state_folder / f"logs/{label}-{failed.step}.log"
    if log != failed.run.log:
        files.write(log, agent.context.masked(failed.end_of_log.decode(errors="replace")), 0o600)
    check_run, output = replace(failed.run, log=log), "\n".join(failed.run.tail[-20:])
    details = {"step": failed.step, "log": log, "output": output, "check": check_run}
    return CheckError("check_failed", failed.message + agent.on_host, failed.hint, **details)


@at_site
def _run(agent: Agent, commit: str, check: str, label: str, keep: bool) -> _Failed | None:
    """The check of an earlier call may still be running, if its link was cut."""
    timeout = locks.time_for_a_land(agent.context)
    with locks.held(agent.context, "check", f"checking {agent.name}", timeout):
        merge_check.clean_up(agent)
        try:
            merge_check.run(agent, commit, check, agent.state_folder / "logs" / label, keep=keep)
        except CheckError as error:
            failed = error.details["check"]
            assert isinstance(failed, CheckRun)
            end = failed.log.read_bytes()[-_MAX_LOG_BYTES:]
            return _Failed(error.message, error.hint, str(error.details["step"]), failed, end)
    return None
