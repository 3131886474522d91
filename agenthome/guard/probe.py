"""Finding out whether the guard is on, by trying it. Its files can look right and do nothing."""

import os

from agenthome.git import gitconfig
from agenthome.git.runner import failure, git
from agenthome.guard import generated_files, install
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files


def is_on(context: Context, record: Record) -> bool:
    """Ask git to prepare a ref transaction that the hook always refuses. Nothing is written."""
    ref = f"refs/worktree/agenthome-probe-{files.random_hex()}"
    request = f"start\nverify {ref}\nprepare\nabort\n"
    tried = git(
        record.worktree,
        "update-ref",
        "--stdin",
        stdin=files.as_bytes(request),
        env=_without_callers_hooks_path(),
        hooks=True,
        check=False,
    )
    # That tested one hook. The others have the same text, so it is enough to compare the files.
    has_files = (
        install.are_current(generated_files.shared_files(context))
        and generated_files.worker_file(context, record).exists()
    )
    was_refused = f"answered {ref}" in tried.stderr
    if has_files and tried.status and not was_refused:
        raise failure("update-ref", tried)
    return has_files and was_refused


def _without_callers_hooks_path() -> dict[str, str]:
    """A coordinator in Gemini CLI has hooks turned off by a variable, which no agent inherits."""
    return {
        name: "agenthome.unused"
        for name, key in os.environ.items()
        if name.startswith("GIT_CONFIG_KEY_") and key.lower() == "core.hookspath"
    }


def has_hooks_of_any_release(context: Context, record: Record) -> bool:
    """Another release's hooks may not answer `is_on`, so this only checks that git can run them."""
    hooks = generated_files.folder(context) / "hooks"
    can_run = all(os.access(hooks / name, os.X_OK) for name in generated_files.HOOKS)
    return can_run and dict(gitconfig.entries(record.worktree)).get("core.hookspath") == str(hooks)
