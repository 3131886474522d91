"""Following a repo that was moved or copied, with or without the homes."""

from dataclasses import replace

from agenthome.process import daemons
from agenthome.sessions import window
from agenthome.state import agents, identity
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.util import files
from agenthome.workspace import home, worktree


def translated(site: Site, record: Record) -> Record:
    """The record with its paths as they would be under the repo's present root."""
    moved = replace(record, root=site.root)
    if record.home.is_relative_to(record.root):
        moved = replace(moved, home=site.root / record.home.relative_to(record.root))
    if record.blueprint.startswith(f"{record.root}/"):
        moved = replace(moved, blueprint=f"{site.root}{record.blueprint[len(str(record.root)) :]}")
    return moved


def rebound(site: Site, record: Record) -> Record | None:
    """The translated record, if the repo has moved and the agent's home is at the new path."""
    moved = translated(site, record)
    found = identity.read(moved.home)
    if record.root == site.root or found is None or found.id != record.id:
        return None
    # A home outside a copied repo stays with the original.
    is_the_originals = (
        found.home == moved.home and found.store != site.store and found.store.exists()
    )
    return None if is_the_originals else moved


def rebind(site: Site, record: Record) -> Record:
    """Mend the pointers. The record changes last, so that a killed repair is found again."""
    moved = rebound(site, record)
    if moved is None:
        return record
    if daemons.belongs_to_another_team(site, record):  # So do the processes that it lists.
        window.forget(site, record)
        daemons.forget(site, record)
    pointer = files.read(moved.worktree / ".git") or b""
    if moved.slot and moved.slot.encode() in pointer and files.is_real_folder(moved.worktree):
        worktree.repoint(moved.worktree, site.git_dir(moved))
        worktree.guard(site, moved)
    identity.write(home.identity_of(site, moved))
    home.set_link(site, moved)
    return agents.save(site.store, moved)
