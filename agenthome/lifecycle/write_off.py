"""Retiring an agent whose host is gone, with what the lead has of it. The host is not touched."""

from dataclasses import replace

from agenthome.archive import catalog, save, tar
from agenthome.errors import AgenthomeError, RefusedError, short_list
from agenthome.hosts import call, mirror
from agenthome.lifecycle import host_steps, retire_on_host
from agenthome.results.agents import Agent
from agenthome.state import agents, journal, locks, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.tasks import reviews

_GONE = ("host_unreachable", "workspace_missing")


def require_out_of_reach(context: Context, record: Record) -> None:
    try:
        call.touch(context, record)
    except AgenthomeError as error:
        if error.code not in _GONE:
            error.aftermath = f"That does not show that {record.name}'s files are gone."
            raise
        if error.code == "host_unreachable" or not _has_archive(context, record):
            context.note(error.message, record.name)
            return
    hint = (
        f"Run `agenthome team retire {record.name}`, which saves its work. "
        "To write off other agents, name them after the host."
    )
    raise RefusedError("host_reachable", f"{record.name} can still be reached", hint)


def _has_archive(context: Context, record: Record) -> bool:
    """It may have been retired on the host itself."""
    try:
        return call.run(context, record, retire_on_host.has_archive_there, record.name, record.id)
    except RefusedError:  # The container or the repo is gone too.
        return False


def write_off(context: Context, name: str) -> Agent:
    with locks.agent(context, name, "writing off"):
        record = agents.get(context.store, name)
        if not retire_on_host.is_resumed(record):
            record = retire_on_host.begin(
                context, record, "partial" if record.operation else "retired", ()
            )
        _save_what_is_here(context, record)
        _say_what_is_given_up(context, record)
        operation = journal.operation_of(record)
        done = tuple(dict.fromkeys((*operation.done, *retire_on_host.WITH_HOST)))
        record = journal.begin(context, record, replace(operation, done=done))
        return retire_on_host.finish(context, record, force=True)


def _save_what_is_here(context: Context, record: Record) -> None:
    """A retirement that was cut short may have brought a part of the archive home."""
    archive = catalog.of_operation(context, record)
    if catalog.WORKTREE not in archive.sizes:
        tar.write(catalog.folder(context, archive.id) / catalog.WORKTREE, {}, {})
        archive = catalog.with_tar_size(context, archive, catalog.WORKTREE)
    if catalog.HOME not in archive.sizes:
        (record.home / host_steps.NOTE).unlink(missing_ok=True)
        save.save_home(context, record, catalog.save(context, replace(archive, written_off=True)))
    reviews.collect(context, record)


def _say_what_is_given_up(context: Context, record: Record) -> None:
    archive, last = catalog.of_operation(context, record), mirror.load(context, record).workspace
    if archive.written_off and archive.worktree is None:
        kept = f"its branch is kept as last fetched, at {str(archive.tip)[:10]}"
        context.warn(f"{kept}, and all of its other work is given up", record.name)
        if last and last.tip not in (None, archive.tip):
            context.warn(f"that includes its commits up to {str(last.tip)[:10]}", record.name)
    elif archive.written_off:
        context.warn("its worktree had been fetched, but its home is given up", record.name)
    if keys := secrets.values(record.home):
        context.warn(f"its host may still have {short_list(keys, 20)}: rotate them", record.name)
