"""Running `land.check` on a merge, in a worktree made for that and then removed.

The worktree is outside every checkout. Node, uv and Cargo search the folders above them, and
inside the main checkout they would find main's dependencies and pass on main's code.
"""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import platformdirs

from agenthome.errors import AgenthomeError, CheckError, RefusedError
from agenthome.git import layout, worktree_commands
from agenthome.guard import fence, install
from agenthome.process import daemons, ports, project_hooks
from agenthome.state import agents, locate
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site
from agenthome.util import trash
from agenthome.workspace import worktree, worktreeinclude


def run(site: Site, agent: Record, commit: str) -> None:
    """The caller holds the land lock, so there is one trial at a time."""
    taken = {record.port for record in agents.readable(site.store)}
    bench = replace(_bench(site, agent, _new_home(site)), port=ports.allocate(site.store, taken))
    try:
        _prepare(site, bench, commit)
        _gate(site, agent, bench, "setup", project_hooks.command(site, "setup"))
        _gate(site, agent, bench, "land.check", site.settings.land.check)
    finally:
        if worktree.is_ours(site, bench.slot, bench.worktree):
            with suppress(AgenthomeError):
                project_hooks.run(site, bench, "teardown", "")
        sweep(site, agent)


def sweep(site: Site, agent: Record) -> None:
    """Remove the trial's worktree, or one that a killed land left."""
    left = [home for parent in _parents() for home in parent.glob(f"{_name(site)}-*")]
    homes = [home for home in left if home.lstat().st_uid == os.getuid()]
    # The first release made the worktree beside the agents' homes.
    old_home = site.homes / f".landing-{locate.fingerprint(site.store)}"
    if old_home.exists() or (
        not homes and (site.common / "worktrees" / install.TRIAL_SLOT).exists()
    ):
        homes.append(old_home)
    for bench in (_bench(site, agent, home) for home in homes):
        daemons.stop(site, bench)
        worktree.remove(site, install.TRIAL_SLOT, bench.worktree)
        trash.discard(site.store, bench.home)
        trash.empty(site.store)


def _name(site: Site) -> str:
    return f"agenthome-landing-{locate.fingerprint(site.store)}"


def _parents() -> list[Path]:
    """Where the worktree may go, the best first. The temporary folder is often a small one."""
    return [
        locate.folder(platformdirs.user_cache_path("agenthome")),
        locate.folder(tempfile.gettempdir()),
    ]


def _new_home(site: Site) -> Path:
    ours = [site.root, *layout.linked_worktrees(site.common).values()]
    outside = [parent for parent in _parents() if not any(map(parent.is_relative_to, ours))]
    for parent in sorted(outside, key=_is_inside_a_project):
        with suppress(OSError):
            parent.mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix=f"{_name(site)}-", dir=parent))
    raise RefusedError(
        "no_place_for_check",
        "land.check needs a folder outside this repo's checkouts, and none can be written",
        "Set XDG_CACHE_HOME or TMPDIR to such a folder.",
    )


def _is_inside_a_project(folder: Path) -> bool:
    signs = (".git", "node_modules", ".venv")
    return any(
        os.path.lexists(above / sign) for above in (folder, *folder.parents) for sign in signs
    )


def _bench(site: Site, agent: Record, home: Path) -> Record:
    """A stand-in agent, with a name of its own so that hooks leave the real one's things alone."""
    return replace(
        agent,
        id=f"landing-{locate.fingerprint(site.store)}",
        name="landing",
        home=home,
        slot=install.TRIAL_SLOT,
        branch=site.main_branch,
    )


def _prepare(site: Site, bench: Record, commit: str) -> None:
    site.emit(Event("step", "check out the merge"))
    fence.build(bench.home)
    worktree.register(site, install.TRIAL_SLOT, bench.worktree, commit)
    # Git copies the main checkout's sparse patterns, and the check must see every file.
    (site.git_dir(bench) / "info/sparse-checkout").unlink(missing_ok=True)
    worktree_commands.check_out(bench.worktree, "HEAD")
    worktree.fill_submodules(site, bench)
    if worktreeinclude.patterns(site):
        worktreeinclude.copy(site, bench)


def _gate(site: Site, agent: Record, bench: Record, name: str, script: str) -> None:
    if not script:
        return
    site.emit(Event("step", f"run {name}", agent.name))
    log = site.state(agent) / "logs" / f"landing-{name}.log"
    outcome = project_hooks.run_script(site, bench, name, script, bench.worktree, log)
    if not outcome.ok:
        raise CheckError(
            "check_failed",
            f"with {agent.name}'s work merged, {name} {outcome.ending}",
            f"Main is as it was. Run `agenthome sync {agent.name}`, and have it mend that.",
            log=log,
            output="\n".join(outcome.tail[-20:]),
        )
