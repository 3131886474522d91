"""Retiring an agent whose host is gone, with what the lead has of it. The host is not touched."""

from agenthome.agents.archive import catalog, save, tar
from agenthome.errors import AgenthomeError, RefusedError, short_list
from agenthome.hosts import mirror
from agenthome.hosts.lifecycle import host_steps, retire
from agenthome.hosts.link import call
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import journal, locks, reviews, secrets
from agenthome.results.agents import AgentSummary

_GONE = ("host_unreachable", "workspace_missing")


def require_out_of_reach(agent: Agent) -> None:
    try:
        call.touch(agent)
    except AgenthomeError as error:
        if error.code not in _GONE:
            error.aftermath = f"That does not show that {agent.name}'s files are gone."
            raise
        if error.code == "host_unreachable" or not _has_archive(agent):
            agent.note(error.message)
            return
    hint = (
        f"Run `agenthome team retire {agent.name}`, which saves its work. "
        "To write off other agents, name them after the host."
    )
    raise RefusedError("host_reachable", f"{agent.name} can still be reached", hint)


def _has_archive(agent: Agent) -> bool:
    """It may have been retired on the host itself."""
    try:
        return call.run(agent, retire.has_archive_there, agent.name, agent.id)
    except RefusedError:  # The container or the repo is gone too.
        return False


def write_off(context: Context, name: str) -> AgentSummary:
    with locks.agent(context, name, "writing off"):
        agent = context.agent(name)
        if not retire.is_resumed(agent):
            agent = retire.begin(agent, "partial" if agent.operation else "retired", ())
        _save_what_is_here(agent)
        _say_what_is_given_up(agent)
        operation = journal.operation_of(agent)
        done = tuple(dict.fromkeys((*operation.done, *retire.WITH_HOST)))
        agent = journal.begin(agent, operation.replace(done=done))
        return retire.finish(agent, force=True)


def _save_what_is_here(agent: Agent) -> None:
    """A retirement that was cut short may have brought a part of the archive home."""
    archive = catalog.of_operation(agent)
    if catalog.WORKTREE not in archive.sizes:
        tar.write(catalog.folder(agent.context, archive.id) / catalog.WORKTREE, {}, {})
        archive = catalog.with_tar_size(agent.context, archive, catalog.WORKTREE)
    if catalog.HOME not in archive.sizes:
        (agent.home / host_steps.NOTE).unlink(missing_ok=True)
        save.save_home(agent, catalog.save(agent.context, archive.replace(written_off=True)))
    reviews.collect(agent)


def _say_what_is_given_up(agent: Agent) -> None:
    archive, last = catalog.of_operation(agent), mirror.load(agent).workspace
    if archive.written_off and archive.worktree is None:
        kept = f"its branch is kept as last fetched, at {str(archive.tip)[:10]}"
        agent.warn(f"{kept}, and all of its other work is given up")
        if last and last.tip not in (None, archive.tip):
            agent.warn(f"that includes its commits up to {str(last.tip)[:10]}")
    elif archive.written_off:
        agent.warn("its worktree had been fetched, but its home is given up")
    if keys := secrets.values(agent.home):
        agent.warn(f"its host may still have {short_list(keys, 20)}: rotate them")
