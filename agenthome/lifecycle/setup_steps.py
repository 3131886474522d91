"""The steps that take a checked-out worktree to one that is ready for work."""

from dataclasses import replace

from agenthome.git import refs, worktree_commands
from agenthome.process import project_hooks
from agenthome.state import agent_changes, journal
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.journal import Step, StepName
from agenthome.workspace import included_updates, setup_inputs, worktree, worktreeinclude


def steps(context: Context, record: Record, *, fresh: bool) -> list[Step]:
    """`fresh` is true for a new checkout, and false for one that was restored from an archive."""
    if not record.has_worktree:
        return []
    steps_that_add_files = [
        Step(
            StepName.POST_CHECKOUT,
            _post_checkout,
            fresh and worktree.has_post_checkout_hook(context),
        ),
        Step(
            StepName.COPY_INCLUDED,
            included_updates.copy_missing,
            fresh and worktreeinclude.patterns(context),
        ),
        Step(StepName.SETUP, _setup, project_hooks.command(context, "setup")),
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
    def run(context: Context, record: Record) -> None:
        hint = "Fix the hook, then run the same command again."
        project_hooks.run(context, record, "identity_create", hint)

    return Step(StepName.IDENTITY_CREATE, run, project_hooks.command(context, "identity_create"))


def warn_of_shared_dependencies(context: Context, record: Record) -> None:
    for warning in worktreeinclude.shared_dependencies(record.worktree):
        context.warn(warning, record.name)


def _post_checkout(context: Context, record: Record) -> None:
    if not _needs_sandbox(context, record):  # The hook may be a file of the worktree, or run one.
        worktree_commands.run_post_checkout(record.worktree, context.checkout(record).base)


def _setup(context: Context, record: Record) -> None:
    record = replace(record, sandbox=_needs_sandbox(context, record))
    hint = f"{record.name} is incomplete: fix the cause, then run the same command again."
    setup_inputs.run_setup(context, record, hint)


def _needs_sandbox(context: Context, record: Record) -> bool:
    """A new agent that starts from main has only main's code to run."""
    if not record.sandbox or journal.operation_of(record).kind != "add":
        return record.sandbox
    head = refs.resolve(record.worktree, "HEAD")
    return head is None or not refs.is_ancestor(context.repo, head, context.main_tip())


def _record_provided_files(context: Context, record: Record) -> None:
    agent_changes.mark_provided_since(context, record, journal.operation_of(record).since)
