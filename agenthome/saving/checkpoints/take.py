"""Taking a checkpoint, if anything has changed since the last one."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors, short_list
from agenthome.git import layout
from agenthome.project.agent import Agent
from agenthome.saving.checkpoints import observe, packs, store
from agenthome.saving.checkpoints.state import ROUTINE, Checkpoint, File, Packs, Scope, State
from agenthome.util import files
from agenthome.util.text import now

_TRIES = 4
_TAR_BYTES_PER_FILE = 2048
_SMALL_BYTES = 1 << 20
# Thinning reads every record, so it waits for this many checkpoints, or for a large one.
_THIN_EVERY = 10


def take(agent: Agent, reason: str, *, scope: Scope = Scope.FILES) -> Checkpoint:
    """Returns the checkpoint that has the worktree as it is now, which may be an earlier one."""
    with refusing_on_failure(agent), store.locked(agent):
        checkpoint, is_new = take_under_lock(agent, reason, scope=scope)
        if is_new and (int(checkpoint.id) % _THIN_EVERY == 0 or _is_large(agent, checkpoint)):
            from agenthome.saving.checkpoints import thin

            thin.thin(agent)
    warn_of_left_out(agent, checkpoint)
    return checkpoint


@contextmanager
def refusing_on_failure(agent: Agent) -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except AgenthomeError as error:
        message = f"no checkpoint of {agent.name}'s work could be taken: {error.message}"
        raise RefusedError("checkpoint_failed", message, error.hint) from error


def warn_of_left_out(agent: Agent, checkpoint: Checkpoint) -> None:
    if left_out := checkpoint.state.left_out:
        listed = short_list(f"{path} ({why})" for path, why in left_out)
        agent.warn(f"left out of checkpoint {checkpoint.id}: {listed}")


def take_under_lock(
    agent: Agent, reason: str, *, scope: Scope = Scope.FILES, also: Collection[str] = ()
) -> tuple[Checkpoint, bool]:
    """Also returns whether it is new. This starts again if a file goes while it is being saved."""
    for _ in range(_TRIES - 1):
        try:
            return _take(agent, reason, scope, also)
        except FailedError as error:
            if error.code != "save_failed":
                raise
    return _take(agent, reason, scope, also)


def _take(
    agent: Agent, reason: str, scope: Scope, also: Collection[str]
) -> tuple[Checkpoint, bool]:
    # A worktree that is being deleted must not become the checkpoint that it is rebuilt from.
    _require_worktree(agent)
    last = store.newest(agent)
    state = observe.observe(agent, last.state if last else None, scope=scope, also=also)
    _require_worktree(agent)
    if last and _has(agent, last, state):
        return _brought_up_to_date(agent, last, state, reason), False
    new_id = store.next_id(agent)
    try:
        kept = {}
        for number, repo in enumerate(state.repos):
            earlier = last.packs.get(repo.git_dir, Packs()) if last else Packs()
            kept[repo.git_dir] = packs.keep(agent, state, repo, earlier, f"{new_id}-{number}.pack")
        state = state.replace(files=_save_files(agent, state.files, new_id))
        checkpoint = Checkpoint(new_id, now(), reason, state, kept)
        store.save(agent, checkpoint)
    except (AgenthomeError, OSError):  # On a full disk, give the space back.
        for part in store.folder(agent).glob(f"{new_id}[.-]*"):
            part.unlink()
        raise
    return checkpoint, True


def _require_worktree(agent: Agent) -> None:
    if not layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        message = f"{agent.worktree} is gone, or is not its worktree"
        raise RefusedError("worktree_missing", message, "Run `agenthome doctor`.")


def _has(agent: Agent, last: Checkpoint, state: State) -> bool:
    """Whether a rewind to `last` would give this state. It may have ignored files besides."""
    names = state.contents()
    return (
        last.state.covers(state)
        and set(state.left_out) <= set(last.state.left_out)
        and all(observe.is_untouched(agent, f) for f in last.state.files if f.name not in names)
        and store.has(agent, last.stored_in)
    )


def _brought_up_to_date(agent: Agent, last: Checkpoint, state: State, reason: str) -> Checkpoint:
    """Note the files that were only touched, and a reason that makes it worth keeping longer."""
    stamps = {file.name: file.stamp for file in state.files}
    saved = tuple(f._replace(stamp=stamps.get(f.name, f.stamp)) for f in last.state.files)
    updated = last.replace(state=last.state.replace(files=saved))
    if last.reason in ROUTINE and reason not in ROUTINE:
        updated = updated.replace(reason=reason)
    if updated != last:
        store.save(agent, updated)
    else:
        store.mark_seen(agent, last)
    return updated.replace(state=state)  # The stored one may have more, such as ignored files.


def _save_files(agent: Agent, found: tuple[File, ...], new_id: str) -> tuple[File, ...]:
    shared = _tars_worth_sharing(agent, found)
    new = {file.name: file for file in found if file.tar not in shared}
    if not new:
        return found
    from agenthome.saving import tar

    sources = {name: observe.source_of(agent, name) for name in new}
    tar.write_files(store.folder(agent) / f"{new_id}.tar", sources)
    for name, file in new.items():
        # If it was written to meanwhile, the digest may not be that of what the tar has.
        is_same = observe.is_untouched(agent, file)
        new[name] = file._replace(tar=new_id, digest=file.digest if is_same else files.random_hex())
    return tuple(new.get(file.name, file) for file in found)


def _tars_worth_sharing(agent: Agent, found: tuple[File, ...]) -> set[str]:
    """A few unchanged files must not keep a large, old tar from being thinned."""
    used: Counter[str] = Counter()
    for file in found:
        used[file.tar] += file.size + _TAR_BYTES_PER_FILE
    whole = (name for name in used if store.has(agent, [f"{name}.tar"]))
    sizes = {name: (store.folder(agent) / f"{name}.tar").stat().st_size for name in whole}
    return {name for name, size in sizes.items() if size <= max(2 * used[name], _SMALL_BYTES)}


def _is_large(agent: Agent, checkpoint: Checkpoint) -> bool:
    own = store.folder(agent).glob(f"{checkpoint.id}[.-]*")
    return sum(path.stat().st_size for path in own) > _SMALL_BYTES
