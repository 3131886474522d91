"""What agenthome has put in a repo and around it, and how each part is removed."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import platformdirs

from agenthome.agents.archive import catalog
from agenthome.agents.workspace import home, kept_dependencies, spares, worktree
from agenthome.git import refs
from agenthome.git.objects import as_lines
from agenthome.git.runner import git
from agenthome.guard import install
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.landing.evidence import check_worktree
from agenthome.project import locate, trust
from agenthome.project.agent import Agent
from agenthome.project.config import DEFAULT_HOMES
from agenthome.project.context import Context
from agenthome.project.store.records import Record
from agenthome.results.progress import Event
from agenthome.tasks import noted_evidence
from agenthome.util import files, trash
from agenthome.util.text import count

_REFS = "refs/agenthome"
# In the store. A restore writes these again.
_PROGRAMS = ("guard", "bin", "python")


class Trace(NamedTuple):
    words: str
    remove: Callable[[], object]


def step(trace: Trace) -> Event:
    return Event("step", f"remove {trace.words}")


def of_machinery(context: Context) -> Iterator[Trace]:
    """What holds no work. Remove these only once no agent is left."""
    if context.has_repo:
        if ready := spares.slots(context):
            yield Trace(count(len(ready), "spare worktree"), partial(spares.remove_all, context))
        if kept_dependencies.load(context) or context.git_dir(MERGE_CHECK_SLOT).exists():
            yield Trace("the folder of the landing check", partial(_remove_check, context))
        if install.is_included(context):
            yield Trace("the include in git's config", partial(install.remove_include, context))
        if worktree.unused_submodule_settings(context):
            remove = partial(worktree.remove_submodule_settings, context)
            yield Trace("the submodule URLs that were added to git's config", remove)
        if home.has_exclude_rules(context):
            yield Trace("the rules in info/exclude", partial(home.remove_exclude_rules, context))
    if any((context.store / name).exists() for name in _PROGRAMS):
        yield Trace("the guard's hooks and scripts", partial(_remove_programs, context))
    for folder in _homes_folders(context):
        yield Trace(f"the homes' folder, {folder}", partial(_remove_homes_folder, context, folder))


def of_saved_work(context: Context, *, with_notes: bool) -> Iterator[Trace]:
    """The refs go after the store, so that a kill cannot leave an archive without its commits."""
    approval = trust.approval_file(context)
    if approval.exists():
        yield Trace("your approval of the project's commands", approval.unlink)
    if trash.has_remains(context.store):
        archives = len(catalog.ids(context)) + len(context.agents())
        words = f"{count(archives, 'archive')}, with the tasks and logs" if archives else "the logs"
        yield Trace(words, partial(_remove_store, context))
    names = (_REFS, noted_evidence.REF) if with_notes else (_REFS,)
    if context.has_repo and (refs.listing(context.repo, *names) or context.agents()):
        yield Trace("agenthome's refs and notes", partial(_remove_refs, context, names))


def _user_state() -> Path:
    return platformdirs.user_state_path("agenthome")


def _remove_check(context: Context) -> None:
    kept_dependencies.take(context)  # The clean-up then spares nothing.
    nobody = Record("", "landing", "", "", False, "", context.store, context.root)
    check_worktree.clean_up(Agent(context, nobody))


def _remove_programs(context: Context) -> None:
    state = _user_state()
    relays = (state / "relay" / folder.name for folder in context.store.glob("state/*"))
    in_store = (context.store / name for name in _PROGRAMS)
    for path in (state / locate.fingerprint(context.store), *relays, *in_store):
        trash.discard(context.store, path)
    trash.empty(context.store, wait=True)
    for warning in trash.warnings(context.store):
        context.warn(warning)


def _homes_folders(context: Context) -> list[Path]:
    """A folder that only `--home` has named is the user's."""
    everyone = (*context.agents(), *(Agent(context, a.record) for a in catalog.scan(context)[0]))
    used = {agent.home.parent for agent in everyone}
    folders = {f for f in (context.homes, *used) if locate.has_mark_of(context.place, f)}
    is_in_use = any(agent.home.parent == context.homes for agent in context.agents())
    if is_in_use or (context.store.exists() and files.holds_only_folders(context.homes)):
        folders.add(context.homes)
    return sorted(folders)


def _remove_homes_folder(context: Context, folder: Path) -> None:
    """Anything else that is in it stays, such as another repo's homes."""
    locate.forget_homes_folder(context.place, folder)
    files.remove_if_empty(folder / ".spares", folder)
    if folder == context.root / DEFAULT_HOMES:
        files.remove_if_empty(folder.parent)
    elif context.has_repo and folder.exists() and not locate.is_marked_for_homes(folder):
        context.note(f"{folder} has other files in it, so it stays")


def _remove_store(context: Context) -> None:
    locate.forget_repo(context.place)
    for path in trash.erase(context.store):
        context.warn(f"{trash.stuck_message(path)}. {trash.STUCK_HINT}")
    if not context.has_repo:
        files.remove_if_empty(*context.store.parents[:2])


def _remove_refs(context: Context, names: tuple[str, ...]) -> None:
    request = as_lines(f"delete {ref}" for ref in refs.listing(context.repo, *names))
    git(
        context.repo, "update-ref", "--stdin", stdin=request, config=refs.LOCK_TIMEOUTS, shield=True
    )
    for folder in (context.common / _REFS, context.common / "logs" / _REFS):
        files.remove_empty_folders(folder)
    files.remove_if_empty(context.common / "refs/notes", context.common / "logs/refs/notes")
