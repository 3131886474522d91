"""Bringing an agent's archives home from its host, and proving that they arrived whole."""

import hashlib
import re
from pathlib import Path

from agenthome.agents.archive import catalog, save
from agenthome.agents.archive.catalog import Archive
from agenthome.errors import FailedError
from agenthome.git import objects, refs
from agenthome.git.runner import OBJECT_ID
from agenthome.hosts import lookup, mirror
from agenthome.hosts.link import call, git_link, protocol
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.records import Record
from agenthome.saving import tar
from agenthome.util import files
from agenthome.util.value import Value

_OUTGOING = "refs/agenthome/outgoing/{}/archives"


class _Manifest(Value):
    archives: list[tuple[Archive, dict[str, str]]]
    """Oldest first, each with the digests of its files."""
    keeper: str
    """A commit that reaches all that they need."""
    state: dict[str, bytes]


def bring_home(agent: Agent, retirement: Archive | None = None) -> None:
    """Copy every archive of this agent. The last that it retired into becomes `retirement`."""
    manifest = call.run(agent, _pack_there, agent.record)
    fetched = git_link.fetch(lookup.machine_of(agent), _OUTGOING.format(agent.id), "archives")
    retired = [archive for archive, _ in manifest.archives if archive.kind != "reset"]
    if fetched != manifest.keeper or (retirement and not retired):
        raise _not_whole(agent, "its commits")
    for theirs, digests in manifest.archives:
        ours = _with_our_record(theirs, agent)
        if retirement and theirs is retired[-1]:
            ours = ours.replace(id=retirement.id, created=retirement.created)
        elif not _may_have_id(agent, theirs.id):
            raise _not_whole(agent, "an archive's name")
        elif theirs.kind != "reset":
            ours = ours.replace(kind="partial")
        _keep_commits(agent, ours, manifest.keeper)
        _fetch_files(agent, ours, theirs.id, digests)
    mirror.store_files(agent, manifest.state)


def _with_our_record(archive: Archive, agent: Agent) -> Archive:
    """Of the host's record, only what describes the saved files is taken."""
    theirs = archive.record
    managed = {name: digest for name, digest in theirs.managed.items() if files.is_plain_path(name)}
    merged = agent.record.replace(managed=managed, checked_out=theirs.checked_out, operation=None)
    merged = merged.replace(ran_confined=theirs.ran_confined)
    return archive.replace(record=merged, branch_kept=None, written_off=False)


def _may_have_id(agent: Agent, archive_id: str) -> bool:
    """Only an earlier copy of the same archive may be replaced."""
    if archive_id not in catalog.ids(agent.context, agent.name):
        return re.fullmatch(rf"{agent.name.lower()}\.[0-9T.]+", archive_id) is not None
    existing = catalog.load(agent.context, archive_id)
    return existing.record.id == agent.id and existing.kind != "retired"


def _keep_commits(agent: Agent, archive: Archive, keeper: str) -> None:
    tips = filter(None, (archive.tip, archive.head))
    for commit in {*tips, *archive.other_refs.values(), *archive.stashes}:
        if not (OBJECT_ID.fullmatch(commit) and refs.is_ancestor(agent.repo, commit, keeper)):
            raise _not_whole(agent, "its commits")
    save.pin(agent.context.common, None, keeper, catalog.REFS + archive.id, keep=True)


def _fetch_files(agent: Agent, ours: Archive, their_id: str, digests: dict[str, str]) -> None:
    context, machine = agent.context, lookup.machine_of(agent)
    if not {catalog.WORKTREE, catalog.HOME} >= ours.sizes.keys() == digests.keys():
        raise _not_whole(agent, "the list of its files")
    folder = catalog.folder(context, ours.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.remove_temporary_files(folder)
    for name in (name for name in (catalog.WORKTREE, catalog.HOME) if name in digests):
        if _digest(folder / name) != digests[name]:
            agent.announce(f"fetch {name} from {machine.host.name}")
            source = f"teams/{machine.host.team}/{protocol.STORE}/archives/{their_id}/{name}"
            with files.atomic_write(folder / name, 0o600, durable=True) as file:
                machine.run('exec cat "$data/$1"', source, on_output=file.write)
            if _digest(folder / name) != digests[name]:
                raise _not_whole(agent, name)
        tar.check(folder / name)
        if name == catalog.WORKTREE and ours.id in catalog.ids(context, agent.name):
            # If the host is lost now, a write-off keeps this much.
            before = catalog.load(context, ours.id)
            sizes = before.sizes | {name: ours.sizes[name]}
            catalog.save(context, ours.replace(home=before.home, sizes=sizes))
    catalog.save(context, ours)


def _not_whole(agent: Agent, what: str) -> FailedError:
    message = f"{agent.name}'s archive did not arrive whole: there is a fault in {what}"
    return FailedError("damaged_archive", message, "Its host still has it. Run this again.")


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def made_there(context: Context, known: Record) -> list[Archive]:
    """The agent's archives, except any that the lead sent for a restore."""
    archives, errors = catalog.scan(context, known.name)
    for error in errors:
        raise error
    return [a for a in archives if a.record.id == known.id and a.record.host is None]


def is_saved_there(context: Context, known: Record) -> bool:
    return any(archive.kind != "reset" for archive in made_there(context, known))


def _pack_there(context: Context, known: Record) -> _Manifest:
    """Side branches and stashes outlive a local agent in the repo. A host's repo may not last."""
    repo, archives = context.repo, made_there(context, known)
    agents_branches = (agent.record.branch for agent in context.agents())
    taken = {
        f"{refs.HEADS}{name}" for name in (context.main_branch, known.branch, *agents_branches)
    }
    names = refs.listing(repo, *catalog.OTHER_REFS)
    tips = ((ref, refs.resolve(repo, ref)) for ref in names if ref not in taken)
    others = {ref: commit for ref, commit in tips if commit}
    stashes = refs.stashes(repo)
    kept = [*(catalog.REFS + archive.id for archive in archives), *others.values(), *stashes]
    keeper = objects.commit_that_keeps(repo, objects.kinds(context.common, kept), "Saved")
    refs.move(repo, _OUTGOING.format(known.id), keeper, None, "agenthome: saved")
    packed = []
    for archive in archives:
        folder = catalog.folder(context, archive.id)
        digests = {name: str(_digest(folder / name)) for name in archive.sizes}
        packed.append((archive.replace(other_refs=others, stashes=tuple(stashes)), digests))
    state = Agent(context, known).state_folder
    paths = (path for pattern in protocol.CARRIED_STATE for path in state.glob(pattern))
    contents = {f"state/{path.relative_to(state)}": path.read_bytes() for path in paths}
    return _Manifest(packed, keeper, contents)
