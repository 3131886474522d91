"""The order of an uninstall. It needs no journal, since each run looks for what is still there."""

from collections.abc import Iterator
from contextlib import ExitStack

from agenthome.agents import retire
from agenthome.agents.archive import catalog
from agenthome.errors import RefusedError, short_list
from agenthome.git import refs
from agenthome.hosts.lifecycle import uninstall as on_hosts
from agenthome.landing import main_checkout
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import locks, records
from agenthome.results.agents import AgentSummary
from agenthome.results.project import Uninstalled
from agenthome.tasks import noted_evidence
from agenthome.team.uninstall import losses, project_files, traces
from agenthome.team.uninstall.traces import Trace
from agenthome.util.text import count

# With none of these, the store holds nothing that anyone could want back.
_WORTH_KEEPING = ("agents/*.json", "archives/*", "tasks/*", "lands/*", "set-aside/*")


def uninstall(teams: Teams, *, purge: bool, dry_run: bool) -> Uninstalled:
    context = permissions.as_person_in_home(teams.only)
    permissions.require(context, Permission.UNINSTALL)
    if locks.is_in_use(context, "run"):
        hint = "Stop it with Ctrl-C, or let it finish. Then run this again."
        raise RefusedError("locked", "`agenthome run` is working through the backlog", hint)
    names = records.names(context.store)
    agents = retire.retire(teams, names, force=True, dry_run=True)
    keeps_store = not purge and any(any(context.store.glob(name)) for name in _WORTH_KEEPING)
    removed = [trace.words for trace in _traces(context, keeps_store, purge)]
    hosts = on_hosts.shared_hosts(context) if agents or removed else []
    removed += [f"the team's copy of the repo on {host.name}" for host in hosts]
    lost = tuple(losses.find(context, agents, purge=purge))
    kept = tuple(_kept(context, agents, keeps_store, purge))
    if dry_run or not (agents or removed):
        return Uninstalled(tuple(agents), tuple(removed), kept, lost)

    if context.store.exists():
        if context.has_repo:
            main_checkout.recover_unless_running(context)
        timeout = context.settings.lock_timeout
        with ExitStack() as held:
            for lock in ("run", "land", "spares"):
                held.enter_context(locks.held(context, lock, "uninstalling", timeout))
            agents = retire.retire(teams, names, force=True, dry_run=False)
            _require_nobody_new(context)
            on_hosts.clear(context, hosts)
            for trace in traces.of_machinery(context):
                context.emit(traces.step(trace))
                trace.remove()
    # The locks are in the store, so it cannot be removed under one.
    _require_nobody_new(context)
    for trace in _traces(context, keeps_store, purge):
        context.emit(traces.step(trace))
        trace.remove()
    return Uninstalled(tuple(agents), tuple(removed), kept, lost)


def _traces(context: Context, keeps_store: bool, purge: bool) -> list[Trace]:
    found = list(traces.of_machinery(context))
    if not keeps_store:
        found += traces.of_saved_work(context, with_notes=purge)
    if purge:
        found += project_files.to_purge(context)
    return found


def _require_nobody_new(context: Context) -> None:
    if added := records.names(context.store):
        message = f"another command has just added {short_list(added)}"
        raise RefusedError("interrupted", message, "Run this again.")


def _kept(
    context: Context, agents: list[AgentSummary], keeps_store: bool, purge: bool
) -> Iterator[str]:
    retired = [archive.record.branch for archive in catalog.scan(context)[0] if archive.branch_kept]
    branches = {agent.branch for agent in agents if agent.branch_kept}
    if context.has_repo:
        branches |= refs.branches(context.repo).keys() & set(retired) - {a.branch for a in agents}
    for branch in sorted(map(str, branches)):
        yield f"the branch {branch}"
    if keeps_store:
        archives = count(len(catalog.ids(context)) + len(agents), "archive")
        yield f"{archives} for `agenthome team restore`, with the tasks and logs"
    if not purge and context.has_repo and refs.listing(context.repo, noted_evidence.REF):
        yield f"the evidence for each land, in {noted_evidence.REF}"
    yield from project_files.kept(context, purge=purge)
