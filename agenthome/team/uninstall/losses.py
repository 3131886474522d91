"""What an uninstall would destroy that exists nowhere else, in words."""

import hashlib
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agenthome.agents import finished
from agenthome.agents.archive import catalog, save
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import home
from agenthome.errors import AgenthomeError, short_list
from agenthome.git import objects, refs, submodules, trees
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, secrets, task_store
from agenthome.results.agents import AgentSummary
from agenthome.saving import tar
from agenthome.team.uninstall import project_files
from agenthome.util import files
from agenthome.util.text import count

_SUBMODULE_LOG = re.compile(r"modules/(.+)/logs/HEAD")
# The entries in such a log that make no commit.
_ONLY_MOVES = re.compile(rb"\t(clone|checkout|reset):|: Fast-forward$")
_MOST_SHOWN = 5


def find(context: Context, previews: list[AgentSummary], *, purge: bool) -> Iterator[str]:
    """`previews` has the dry run of each agent's retirement."""
    dropped = {preview.name: preview.dropped for preview in previews}
    team = context.agents()
    running = (agent for agent in team if agent.site.session().is_running)
    if busy := [agent.name for agent in running if finished.why_not_to_stop(agent)]:
        yield f"{short_list(busy)}: any work in progress, since that will be stopped"
    for agent in team:
        yield from _listed(agent.name, "secret", secrets.values(agent.home))
        if purge:
            yield from _in_live_agent(agent, dropped.get(agent.name, ()))
    if not purge:
        return
    archives, errors = catalog.scan(context)
    for archive in archives:
        yield from _in_archive(Agent(context, archive.record), archive)
    if names := sorted({*(agent.name for agent in team), *(a.record.name for a in archives)}):
        yield f"the means to restore {short_list(names)}"
    if errors:
        yield f"whatever is in {count(len(errors), 'damaged archive')}"
    queued = [task.id for task in task_store.backlog(context) if task.is_to_do]
    yield from _listed("the backlog", "unfinished task", queued)
    yield from _listed("set aside by a land", "file", _files_below(context.store, "set-aside"))
    if project_files.to_purge(context):
        yield "the settings in agenthome.toml, with any edits of yours"


def _listed(whose: str, noun: str, names: Iterable[str]) -> Iterator[str]:
    """A folder stands for its files if it has many, so that they do not hide the others."""
    found = sorted(set(names))
    tops = Counter("".join(name.partition("/")[:2]) for name in found)
    crowded = tuple(top for top, number in tops.items() if number > _MOST_SHOWN)
    shown = [*(name for name in found if not name.startswith(crowded)), *crowded]
    if found:
        yield f"{whose}: {count(len(found), noun)} ({short_list(shown, _MOST_SHOWN)})"


@at_site
def _in_live_agent(agent: Agent, dropped: tuple[str, ...]) -> list[str]:
    notes = home.notes(agent) if home.belongs_to_agent(agent) else {}
    found = list(_listed(agent.name, "note", notes))
    if not save.worktree_is_present(agent):
        return found
    try:
        changes = agent_changes.of_agent(agent, ignored=True)
    except AgenthomeError:
        return [f"{agent.name}: any uncommitted files, since git cannot read its worktree", *found]
    caches = tuple(f"{path.removeprefix('worktree/')}/" for path in dropped)
    paths = (p for p in changes.uncommitted | changes.ignored if not f"{p}/".startswith(caches))
    commits = _on_no_branch(agent, refs.resolve(agent.worktree, "HEAD"))
    git_dir = agent.checkout.git_dir
    logs = (f"{clone}/logs/HEAD" for clone in submodules.git_dirs(git_dir))
    return [
        *_listed(agent.name, "unlanded commit", commits),
        *_in_submodules(agent.name, {log: files.read(git_dir / log) or b"" for log in logs}),
        *_listed(agent.name, "uncommitted file", paths),
        *found,
    ]


def _in_archive(agent: Agent, archive: Archive) -> Iterator[str]:
    whose, folder = f"{agent.name}'s archive", catalog.folder(agent.context, archive.id)
    tips = (archive.tip, archive.head, *archive.other_refs.values(), *archive.stashes)
    yield from _listed(whose, "unlanded commit", _on_no_branch(agent, *tips))
    try:
        if catalog.WORKTREE in archive.sizes:
            logs, index = _logs_and_index(folder / catalog.WORKTREE)
            yield from _in_submodules(whose, logs)
            paths = [*_uncommitted(agent, archive), *_staged(agent, archive, index)]
            yield from _listed(whose, "uncommitted file", paths)
        if catalog.HOME in archive.sizes:
            saved = tar.regular_files(folder / catalog.HOME, "home")
            notes = (path for path, _, _ in saved if home.may_be_note(agent, path))
            yield from _listed(whose, "note", notes)
    except (AgenthomeError, OSError):
        yield f"{whose}: whatever is in it, since it cannot be read"


def _logs_and_index(saved: Path) -> tuple[dict[str, bytes], bytes | None]:
    """The submodules' logs by path, and the worktree's index, from one pass over the archive."""
    wanted = {
        path: file.read()
        for path, _, file in tar.regular_files(saved, "git")
        if path == "index" or _SUBMODULE_LOG.fullmatch(path)
    }
    index = wanted.pop("index", None)
    return wanted, index


def _in_submodules(whose: str, logs: dict[str, bytes]) -> Iterator[str]:
    """A submodule's commits are only in the worktree's git dir, even once the branch has landed."""
    for path, log in sorted(logs.items()):
        if not all(map(_ONLY_MOVES.search, log.splitlines())):
            name = _SUBMODULE_LOG.sub(r"\1", path)
            yield f"{whose}: its commits in the submodule {name}, unless they were pushed"


def _committed(repo: Path, commit: str) -> dict[str, objects.TreeEntry]:
    """With the files of each submodule, if the main checkout has that commit of it."""
    entries = objects.entries(repo, commit)
    for path, entry in list(entries.items()):
        if entry.mode == SUBMODULE and submodules.is_filled(repo, path):
            with suppress(AgenthomeError):
                inside = _committed(repo / path, entry.id)
                entries |= {f"{path}/{name}": found for name, found in inside.items()}
    return entries


def _uncommitted(agent: Agent, archive: Archive) -> Iterator[str]:
    """An archive has every file that was touched, and some of those were then committed."""
    committed = _committed(agent.repo, archive.head) if archive.head else {}
    provided = agent_changes.provided(agent)
    saved = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    for path, signature, content in tar.regular_files(saved, "worktree"):
        if provided.get(path) == signature or path.endswith("/.git"):
            continue
        if entry := committed.get(path):
            blob = content.read()
            algorithm = "sha1" if len(entry.id) == 40 else "sha256"
            if hashlib.new(algorithm, b"blob %d\0%s" % (len(blob), blob)).hexdigest() == entry.id:
                continue
        yield path
    yield from set(tar.links(saved, "worktree")).difference(committed, provided)


def _staged(agent: Agent, archive: Archive, index: bytes | None) -> list[str]:
    if index is None or not archive.head:
        return []
    with tempfile.TemporaryDirectory() as folder:
        files.write(copy := Path(folder, "index"), index)
        return [change.path for change in trees.staged_changes(agent.repo, archive.head, copy)]


def _on_no_branch(agent: Agent, *tips: str | None) -> list[str]:
    """The commits that only the archive's ref keeps from `git gc`."""
    present = objects.kinds(agent.repo, filter(None, tips)) if any(tips) else {}
    unlanded = [commit for commit in present if not finished.is_landed(agent, commit)]
    if not unlanded:
        return []
    elsewhere = ("--not", "--branches", "--tags", "--remotes")
    return git(agent.repo, "rev-list", "--abbrev-commit", *unlanded, *elsewhere, "--").lines


def _files_below(root: Path, name: str) -> list[str]:
    if not files.is_real_folder(root / name):
        return []
    paths = (f"{name}/{path}" for path, _ in files.walk(root / name))
    return [path for path in paths if not files.is_real_folder(root / path)]
