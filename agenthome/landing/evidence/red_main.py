"""Finding out whether main fails `land.check` by itself, in which case no work is to blame."""

import hashlib
from datetime import UTC, datetime, timedelta

from agenthome.errors import RefusedError
from agenthome.git import refs
from agenthome.landing.evidence import checks
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import main_checks, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.main_checks import MainCheck
from agenthome.results.tasks import CheckRun
from agenthome.sessions.confinement import sandbox
from agenthome.sessions.process import project_hooks
from agenthome.util.text import now

# A check can also depend on the date, a service or a registry, which change with no commit.
_TRUSTED_FOR = timedelta(minutes=30)


def refuse_if_to_blame(agent: Agent, branch: str, main: str, failed: CheckRun) -> None:
    """The check has failed on the agent's work. `main` is the commit of `branch` without that."""
    answer = _remembered(agent, branch, main) or find_out(agent, branch, main)
    if not answer.failure:
        return
    if answer.tests or not failed.failures:
        error = refusal(agent.context, answer)
        if sandbox.holds_code_of(agent):  # Main may pass outside it.
            error.advice += f" {sandbox.HINT}"
        raise error
    # A new project has no tests on main to pass, and the first ones must be its worker's to fix.
    if assignment := task_store.open_assignment(agent):
        main_checks.let_start(agent.context, assignment.task.id)


def find_out(agent: Agent, branch: str, main: str) -> MainCheck:
    """Run the check on main, where it runs for this agent. The caller holds the land lock."""
    context = agent.context
    agent.note(f"trying the check on {context.name_of(branch)} alone")
    answer = MainCheck(branch, main, _setting(agent), now(), agent.record)
    if failed := checks.run_on_main(agent, main):
        failure = context.masked(checks.describe(failed))
        answer = answer.replace(failure=failure, tests=failed.run.failures, log=failed.run.log)
    if main_checks.save(context, answer):
        project_hooks.tell_lead(context, EventKind.MAIN_IS_RED, refusal(context, answer).message)
    return answer


def refusal(context: Context, answer: MainCheck) -> RefusedError:
    name = context.name_of(answer.branch)
    return RefusedError(
        "main_is_red",
        f"{name} is red: by itself, at {answer.commit[:10]}, {answer.failure}",
        f"Fix {name}, or land work that fixes it. Other work can land after that.",
        log=answer.log,
        commit=answer.commit,
        tests=answer.tests,
    )


def now_red(context: Context) -> list[RefusedError]:
    """The refusal for each branch that was found red, and has not moved since."""
    red = main_checks.red(context)
    return [
        refusal(context, k) for k in red if refs.unchecked_tip(context.repo, k.branch) == k.commit
    ]


def _remembered(agent: Agent, branch: str, main: str) -> MainCheck | None:
    known = main_checks.load(agent.context).get(branch)
    if known is None or (known.commit, known.setting) != (main, _setting(agent)):
        return None
    is_recent = datetime.now(UTC) - datetime.fromisoformat(known.time) < _TRUSTED_FOR
    return known if is_recent else None


def _setting(agent: Agent) -> str:
    settings = agent.context.settings
    is_sandboxed, is_confined, _ = checks.place(agent)
    host = agent.host and agent.host.name  # Each agent's container is like the others.
    facts = (settings.hooks.setup, settings.land.command, is_sandboxed, is_confined, host)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
