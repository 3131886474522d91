"""Bringing an agent's archives home from its host, and proving that they arrived whole."""

import hashlib
import re
from pathlib import Path

from agenthome.agents.archive import catalog, keep_objects, tar
from agenthome.agents.archive.catalog import Archive
from agenthome.errors import FailedError
from agenthome.git import objects, refs
from agenthome.git.runner import git
from agenthome.hosts import lookup, mirror
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import call, channel, exchange, git_link, protocol
from agenthome.hosts.link.channel import Patience
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import FETCHED
from agenthome.util import files
from agenthome.util.value import Value

_OUTGOING = "refs/agenthome/outgoing/"


class _Packed(Value):
    archive: Archive
    digests: dict[str, str]


class _Manifest(Value):
    archives: tuple[_Packed, ...]
    """Oldest first."""
    keeper: str
    """A commit that reaches all that they need."""
    state: dict[str, bytes]


def bring_home(agent: Agent, retirement: Archive | None = None) -> None:
    """Copy every archive of this agent. The last that it retired into becomes `retirement`."""
    manifest = call.run(agent, _pack_there, agent.name, agent.id)
    machine, fetched = lookup.machine_of(agent), f"{FETCHED}{agent.id}/archives"
    git_link.fetch(agent.context, machine, {f"{_OUTGOING}{agent.id}/archives": fetched})
    retired = [packed for packed in manifest.archives if packed.archive.kind != "reset"]
    if refs.resolve(agent.repo, fetched) != manifest.keeper or (retirement and not retired):
        raise _not_whole(agent, "its commits")
    for packed in manifest.archives:
        theirs = packed.archive
        if retirement and packed is retired[-1]:
            ours = theirs.replace(id=retirement.id, created=retirement.created)
        elif re.fullmatch(rf"{agent.name.lower()}\.[0-9T.]+", theirs.id) and _is_free(
            agent, theirs.id
        ):
            ours = theirs.replace(kind="reset" if theirs.kind == "reset" else "partial")
        else:
            raise _not_whole(agent, "an archive's name")
        _store(agent.context, machine, packed, _with_our_record(ours, agent), manifest.keeper)
    mirror.store_files(agent, manifest.state)


def _is_free(agent: Agent, archive_id: str) -> bool:
    """Only an earlier copy of the same archive may be replaced."""
    if archive_id not in catalog.ids(agent.context, agent.name):
        return True
    existing = catalog.load(agent.context, archive_id)
    return existing.record.id == agent.id and existing.kind != "retired"


def _store(context: Context, machine: Machine, packed: _Packed, ours: Archive, keeper: str) -> None:
    folder, agent = catalog.folder(context, ours.id), Agent(context, ours.record)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.remove_temporary_files(folder)
    if not {catalog.WORKTREE, catalog.HOME} >= ours.sizes.keys() == packed.digests.keys():
        raise _not_whole(agent, "the list of its files")
    commits = {*filter(None, (ours.tip, ours.head)), *ours.other_refs.values(), *ours.stashes}
    is_hex = all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in commits)
    if not is_hex or not all(refs.is_ancestor(context.repo, commit, keeper) for commit in commits):
        raise _not_whole(agent, "its commits")
    keep_objects.pin(context.common, None, keeper, catalog.REFS + ours.id, keep=True)
    for name, digest in sorted(packed.digests.items(), key=lambda item: item[0] == catalog.HOME):
        if _digest(folder / name) != digest:
            agent.announce(f"fetch {name} from {machine.host.name}")
            _download(
                machine, f"{protocol.STORE}/archives/{packed.archive.id}/{name}", folder / name
            )
        if _digest(folder / name) != digest:
            raise _not_whole(agent, name)
        tar.check(folder / name)
        if name == catalog.WORKTREE and ours.id in catalog.ids(context, agent.name):
            # If the host is lost now, a write-off keeps this much.
            before = catalog.load(context, ours.id)
            sizes = before.sizes | {name: ours.sizes[name]}
            catalog.save(context, ours.replace(home=before.home, sizes=sizes))
    catalog.save(context, ours)


def _with_our_record(archive: Archive, agent: Agent) -> Archive:
    """Of the host's record, only what describes the saved files is taken."""
    theirs = archive.record
    managed = {name: digest for name, digest in theirs.managed.items() if files.is_plain_path(name)}
    merged = agent.replace(managed=managed, checked_out=theirs.checked_out, operation=None)
    return archive.replace(record=merged.record, branch_kept=None, written_off=False)


def _download(machine: Machine, path: str, target: Path) -> None:
    argv = machine.script('exec cat "$data/teams/$1/$2"', machine.host.team, path)
    with files.atomic_write(target, 0o600, durable=True) as file:
        ended = channel.run(argv, [], file.write, Patience())
        if ended.status != 0:
            raise exchange.explain(machine, ended, Patience())


def _not_whole(agent: Agent, what: str) -> FailedError:
    message = f"{agent.name}'s archive did not arrive whole: there is a fault in {what}"
    return FailedError("damaged_archive", message, "Its host still has it. Run this again.")


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def own_archives(context: Context, name: str, agent_id: str) -> list[Archive]:
    """On a host: those that were made there, and not sent by the lead for a restore."""
    archives, errors = catalog.scan(context, name)
    for error in errors:
        raise error
    return [a for a in archives if a.record.id == agent_id and a.record.host is None]


def _pack_there(context: Context, name: str, agent_id: str) -> _Manifest:
    """Side branches and stashes outlive a local agent in the repo. A host's repo may not last."""
    archives = own_archives(context, name, agent_id)
    agents_branches = [agent.record.branch for agent in context.agents()]
    agents_branches += [archive.record.branch for archive in archives]
    taken = {refs.HEADS + str(name) for name in (context.main_branch, *agents_branches)}
    names = git(context.repo, "for-each-ref", "--format=%(refname)", *catalog.OTHER_REFS).lines
    tips = ((ref, refs.resolve(context.repo, ref)) for ref in names if ref not in taken)
    others = {ref: commit for ref, commit in tips if commit}
    listed = git(context.repo, "rev-list", "--walk-reflogs", "refs/stash", "--", check=False).lines
    stashes = tuple(reversed(listed))
    kept = [*(catalog.REFS + archive.id for archive in archives), *others.values(), *stashes]
    keeper = objects.commit_that_keeps(context.repo, objects.kinds(context.common, kept), "Saved")
    refs.move(context.repo, f"{_OUTGOING}{agent_id}/archives", keeper, None, "agenthome: saved")
    packed = tuple(
        _Packed(
            archive.replace(other_refs=others, stashes=stashes),
            {n: str(_digest(catalog.folder(context, archive.id) / n)) for n in archive.sizes},
        )
        for archive in archives
    )
    state = context.store / "state" / agent_id
    paths = (path for pattern in protocol.CARRIED_STATE for path in state.glob(pattern))
    return _Manifest(
        packed, keeper, {f"state/{p.relative_to(state)}": p.read_bytes() for p in paths}
    )
