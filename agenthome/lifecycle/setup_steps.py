"""The steps that take a checked-out worktree to one that is ready for work."""

from agenthome.git import worktree_commands
from agenthome.process import project_hooks
from agenthome.state import agent_changes, journal
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.journal import Step, StepName
from agenthome.workspace import worktree, worktreeinclude


def steps(site: Site, record: Record, *, fresh: bool) -> list[Step]:
    """`fresh` is for a new checkout, as opposed to one that has its own files back."""
    if not record.slot:
        return []
    making = [
        Step(
            StepName.POST_CHECKOUT, _post_checkout, fresh and worktree.has_post_checkout_hook(site)
        ),
        Step(
            StepName.COPY_INCLUDED, worktreeinclude.copy, fresh and worktreeinclude.patterns(site)
        ),
        Step(StepName.SETUP, _setup, project_hooks.command(site, "setup")),
    ]
    return [
        Step(StepName.FILL_SUBMODULES, worktree.fill_submodules, fresh),
        *making,
        Step(StepName.RECORD_PROVIDED, _note, any(step.needed for step in making)),
    ]


def create_identity(site: Site) -> Step:
    def run(site: Site, record: Record) -> None:
        project_hooks.run(
            site, record, "identity_create", "Mend it, then run the same command again."
        )

    return Step(StepName.IDENTITY_CREATE, run, project_hooks.command(site, "identity_create"))


def warn_of_shared_dependencies(site: Site, record: Record) -> None:
    for warning in worktreeinclude.shared_dependencies(record.worktree):
        site.warn(warning, record.name)


def _post_checkout(site: Site, record: Record) -> None:
    worktree_commands.run_post_checkout(record.worktree, str(record.base))


def _setup(site: Site, record: Record) -> None:
    hint = f"{record.name} is incomplete: mend the hook, then run the same command again."
    project_hooks.run(site, record, "setup", hint)


def _note(site: Site, record: Record) -> None:
    agent_changes.note_provided(site, record, journal.under_way(record).since)
