"""Bringing back the side branches, tags and stashes that were in a host's copy of the repo."""

from contextlib import suppress

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.errors import FailedError, short_list
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.project.context import Context


def recreate(context: Context, archive: Archive) -> None:
    made = []
    for ref, commit in archive.other_refs.items():
        is_missing = (
            ref.startswith(catalog.OTHER_REFS) and refs.resolve(context.repo, ref) != commit
        )
        is_wanted = is_missing and (
            commit == archive.head or _is_own(context, archive, commit, f"^{context.main_tip()}")
        )
        if is_wanted and _create(context, archive, ref, commit):
            made.append(ref)
    listing = ("rev-list", "--walk-reflogs", "refs/stash", "--")
    present = git(context.repo, *listing, check=False).lines if archive.stashes else []
    stashes = [
        c for c in archive.stashes if c not in present and _is_own(context, archive, f"{c}^!")
    ]
    for commit in stashes:
        subject = git(context.repo, "log", "-1", "--no-show-signature", "--format=%s", commit).text
        refs.move(context.repo, "refs/stash", commit, None, subject)
    if made:
        context.note(f"the repo now also has its {short_list(made, 20)}", archive.record.name)
    if stashes:
        note = f"its stashed work is now the top {len(stashes)} of `git stash list`"
        context.note(note, archive.record.name)


def _is_own(context: Context, archive: Archive, *revisions: str) -> bool:
    """On a shared host, the repo also had its teammates' refs. Those stay in the archive."""
    agent = archive.record
    if not (agent.host and agent.host.settings.is_shared):
        return True
    by_agent = ("--fixed-strings", f"--author=<{agent.author_email}>")
    return bool(git(context.repo, "rev-list", "-1", *by_agent, *revisions, "--").text)


def _create(context: Context, archive: Archive, ref: str, commit: str) -> bool:
    # Git takes a name for a tag before it takes it for a branch.
    hides_branch = ref.startswith("refs/tags/") and refs.tip(context.repo, ref.split("/", 2)[2])
    if not hides_branch:
        with suppress(FailedError):
            refs.move(context.repo, ref, commit, "", "agenthome: restored")
            return True
    warning = f"the name of {ref} is taken, so it was not set to the saved {commit[:10]}"
    context.warn(warning, archive.record.name)
    return False
