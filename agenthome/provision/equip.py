"""The steps that take a checked-out worktree to one that is ready for work."""

from agenthome.git import worktrees
from agenthome.lease import work
from agenthome.provision import checkout, include, journal
from agenthome.provision.journal import Step, StepName
from agenthome.runtime import hooks
from agenthome.store.records import Record
from agenthome.store.site import Site


def steps(site: Site, record: Record, *, fresh: bool) -> list[Step]:
    """`fresh` is for a new checkout, as opposed to one that has its own files back."""
    if not record.slot:
        return []
    making = [
        Step(
            StepName.POST_CHECKOUT, _post_checkout, fresh and checkout.has_post_checkout_hook(site)
        ),
        Step(StepName.COPY_INCLUDED, include.copy, fresh and include.patterns(site)),
        Step(StepName.SETUP, _setup, hooks.command(site, "setup")),
    ]
    return [
        Step(StepName.FILL_SUBMODULES, checkout.fill_submodules, fresh),
        *making,
        Step(StepName.RECORD_PROVIDED, _note, any(step.needed for step in making)),
    ]


def create_identity(site: Site) -> Step:
    def run(site: Site, record: Record) -> None:
        hooks.run(site, record, "identity_create", "Mend it, then run the same command again.")

    return Step(StepName.IDENTITY_CREATE, run, hooks.command(site, "identity_create"))


def warn_of_shared_dependencies(site: Site, record: Record) -> None:
    for warning in include.shared_dependencies(record.worktree):
        site.warn(warning, record.name)


def _post_checkout(site: Site, record: Record) -> None:
    worktrees.run_post_checkout(record.worktree, str(record.base))


def _setup(site: Site, record: Record) -> None:
    hint = f"{record.name} is incomplete: mend the hook, then run the same command again."
    hooks.run(site, record, "setup", hint)


def _note(site: Site, record: Record) -> None:
    work.note_provided(site, record, journal.under_way(record).since)
