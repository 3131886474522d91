"""The git note that keeps a commit's evidence, with all that is needed to repeat it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agenthome.errors import AgenthomeError, disk_errors, without_credentials
from agenthome.git import objects, refs
from agenthome.git.runner import git
from agenthome.landing.candidate import Candidate
from agenthome.project.context import Context
from agenthome.sessions.process import project_hooks
from agenthome.tasks.noted_evidence import REF
from agenthome.util import files
from agenthome.util.text import printable

_SIGNATURE = {
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "agenthome"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "agenthome@agenthome.invalid"),
}


def write(merged: Candidate, commit: str) -> None:
    """Put the merge's evidence on a commit. If that fails, it is only a warning."""
    with _warning_on_failure(merged.context, commit):
        _keep(merged.agent.repo, {checked.commit for checked in merged.checked} - {commit})
        _append(merged.agent.repo, commit, files.as_bytes(_text(merged)))


def copy(context: Context, submitted: str, merged_as: str) -> None:
    """Give the commit that a forge has made the note of the one that was submitted."""
    with _warning_on_failure(context, merged_as):
        if text := _read(context.repo, submitted):
            _append(context.repo, merged_as, text)


def _text(merged: Candidate) -> str:
    context = merged.context
    lines = [f"Evidence: {merged.evidence}"]
    if merged.why:
        lines.append(f"Why: {printable(context.masked(merged.why))}")
    lines += [f"Agent: {merged.agent.name}", f"Main: {merged.main}", f"Work: {merged.commit}"]
    if merged.checked:
        lines += ["", "To repeat this, run these commands in a fresh checkout of each commit:", ""]
        for script in (project_hooks.command(context, "setup"), context.settings.land.command):
            if script:  # Quoting would split a secret that has a quote in it, so masking is first.
                lines.append(f"sh -c {shlex.quote(without_credentials(context.masked(script)))}")
        lines += ["", *(f"{run.commit} {run.what}: {run.ending}" for run in merged.checked)]
    return printable("\n".join(lines), keep="\n\t")


def _keep(repo: Path, commits: set[str]) -> None:
    """Make these commits ancestors of the notes, so that gc keeps them and a push takes them."""
    if not commits:
        return
    tip = refs.resolve(repo, REF)
    if tip:
        tree, parents = refs.tree_of(repo, tip), [tip, *sorted(commits)]
    else:
        tree, parents = git(repo, "mktree", stdin=b"").text, sorted(commits)
    keeper = objects.internal_commit(repo, tree, parents, "Keep the commits that a note names")
    refs.move(repo, REF, keeper, tip or "", "agenthome")


def _read(repo: Path, commit: str) -> bytes:
    return git(repo, "notes", f"--ref={REF}", "show", commit, check=False).raw


def _append(repo: Path, commit: str, text: bytes) -> None:
    """Whatever note the commit has already stays."""
    command = ("notes", f"--ref={REF}", "append", "--file=-", commit)
    git(repo, *command, stdin=text, env=_SIGNATURE, config=refs.LOCK_TIMEOUTS, shield=True)


@contextmanager
def _warning_on_failure(context: Context, commit: str) -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except AgenthomeError as error:
        context.warn(f"the evidence for {commit[:10]} was not saved in {REF}: {error}")
