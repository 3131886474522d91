"""The steps that take a checked-out worktree to one that is ready for work."""

from agenthome.agents.workspace import included_updates, setup_inputs, worktree, worktreeinclude
from agenthome.git import refs, worktree_commands
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, journal
from agenthome.project.store.journal import Step, StepName
from agenthome.sessions.process import project_hooks


def steps(agent: Agent, *, fresh: bool) -> list[Step]:
    """`fresh` is true for a new checkout, and false for one that was restored from an archive."""
    if not agent.has_worktree:
        return []
    steps_that_add_files = [
        Step(
            StepName.POST_CHECKOUT,
            _post_checkout,
            fresh and worktree.has_post_checkout_hook(agent.context),
        ),
        Step(
            StepName.COPY_INCLUDED,
            included_updates.copy_missing,
            fresh and worktreeinclude.patterns(agent.context),
        ),
        Step(StepName.SETUP, _setup, project_hooks.command(agent.context, "setup")),
    ]
    return [
        Step(StepName.FILL_SUBMODULES, worktree.fill_submodules, fresh),
        *steps_that_add_files,
        Step(
            StepName.RECORD_PROVIDED,
            _record_provided_files,
            any(step.needed for step in steps_that_add_files),
        ),
    ]


def create_identity(context: Context) -> Step:
    def run(agent: Agent) -> None:
        hint = "Fix the hook, then run the same command again."
        project_hooks.run(agent, "identity_create", hint)

    return Step(StepName.IDENTITY_CREATE, run, project_hooks.command(context, "identity_create"))


def warn_of_shared_dependencies(agent: Agent) -> None:
    for warning in worktreeinclude.shared_dependencies(agent.worktree):
        agent.warn(warning)


def _post_checkout(agent: Agent) -> None:
    if not _needs_sandbox(agent):  # The hook may be a file of the worktree, or run one.
        worktree_commands.run_post_checkout(agent.worktree, agent.checkout.base)


def _setup(agent: Agent) -> None:
    agent = agent.replace(sandbox=_needs_sandbox(agent))
    hint = f"{agent.name} is incomplete: fix the cause, then run the same command again."
    setup_inputs.run_setup(agent, hint)


def _needs_sandbox(agent: Agent) -> bool:
    """A new agent that starts from main has only main's code to run."""
    if not agent.record.sandbox or journal.operation_of(agent).kind != "add":
        return agent.record.sandbox
    head = refs.resolve(agent.worktree, "HEAD")
    return head is None or not refs.is_ancestor(agent.repo, head, agent.context.main_tip())


def _record_provided_files(agent: Agent) -> None:
    agent_changes.mark_provided_since(agent, journal.operation_of(agent).since)
