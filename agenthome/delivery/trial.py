"""Running `land.check` on a merge, in a worktree made for that and then removed."""

from contextlib import suppress
from dataclasses import replace

from agenthome.errors import AgenthomeError, CheckError
from agenthome.git import worktrees
from agenthome.guard import fence, install
from agenthome.provision import checkout, exclude, include
from agenthome.runtime import hooks, ports, processes
from agenthome.store import locks, place, records, trash
from agenthome.store.records import Record
from agenthome.store.site import Event, Site


def run(site: Site, agent: Record, commit: str) -> None:
    """The caller holds the land lock, so there is one trial at a time."""
    taken = {record.port for record in records.readable(site.store)}
    bench = replace(_bench(site, agent), port=ports.allocate(site.store, taken))
    try:
        _prepare(site, bench, commit)
        _gate(site, agent, bench, "setup", hooks.command(site, "setup"))
        _gate(site, agent, bench, "land.check", site.settings.land.check)
    finally:
        if checkout.is_ours(site, bench.slot, bench.worktree):
            with suppress(AgenthomeError):
                hooks.run(site, bench, "teardown", "")
        sweep(site, agent)


def sweep(site: Site, agent: Record) -> None:
    """Remove the trial's worktree, or one that a killed land left."""
    bench = _bench(site, agent)
    if bench.home.exists() or site.git_dir(bench).exists():
        processes.stop(processes.mark(bench))
        checkout.remove(site, install.TRIAL_SLOT, bench.worktree)
        trash.discard(site.store, bench.home)
        trash.empty(site.store)


def _bench(site: Site, agent: Record) -> Record:
    """A stand-in agent, with a name of its own so that hooks leave the real one's things alone."""
    team = place.fingerprint(site.store)
    return replace(
        agent,
        id=f"landing-{team}",
        name="landing",
        home=site.homes / f".landing-{team}",
        slot=install.TRIAL_SLOT,
        branch=site.main_branch,
    )


def _prepare(site: Site, bench: Record, commit: str) -> None:
    site.emit(Event("step", "check out the merge"))
    with locks.repo(site, "preparing a landing"):
        exclude.add(site, bench.home)
    fence.build(bench.home)
    checkout.register(site, install.TRIAL_SLOT, bench.worktree, commit)
    worktrees.check_out(bench.worktree, "HEAD")
    checkout.fill_submodules(site, bench)
    if include.patterns(site):
        include.copy(site, bench)


def _gate(site: Site, agent: Record, bench: Record, name: str, script: str) -> None:
    if not script:
        return
    site.emit(Event("step", f"run {name}", agent.name))
    log = site.state(agent) / "logs" / f"landing-{name}.log"
    outcome = hooks.run_script(site, bench, name, script, bench.worktree, log)
    if not outcome.ok:
        raise CheckError(
            "check_failed",
            f"with {agent.name}'s work merged, {name} {outcome.ending}",
            f"Main is as it was. Run `agenthome sync {agent.name}`, and have it mend that.",
            log=log,
            output="\n".join(outcome.tail[-20:]),
        )
