"""Finding out whether the guard is on, by trying it. Its files can look right and do nothing."""

import os
from pathlib import Path

from agenthome.git.runner import failure, git
from agenthome.guard import generated_files, install
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.util import commands, files


def is_on(agent: Agent) -> bool:
    """Ask git to prepare a ref transaction that the hook always refuses. Nothing is written."""
    ref = f"refs/worktree/agenthome-probe-{files.random_hex()}"
    request = f"start\nverify {ref}\nprepare\nabort\n".encode()
    command, env = ("update-ref", "--stdin"), _without_callers_hooks_path()
    tried = git(agent.worktree, *command, stdin=request, env=env, hooks=True, check=False)
    # That tested one hook. The others have the same text, so it is enough to compare the files.
    if not install.are_current(generated_files.shared_files(agent.context)):
        return False
    if not generated_files.worker_file(agent).exists():
        return False
    was_refused = f"answered {ref}" in tried.stderr
    if not tried.ok and not was_refused:
        raise failure("update-ref", tried)
    return was_refused and _wrapper_answers(agent.context)


def _wrapper_answers(context: Context) -> bool:
    argv: list[str | Path] = [generated_files.folder(context) / "bin/git", "agenthome-probe"]
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    # In a folder that has been deleted, the shell would complain of that.
    tried = commands.run(argv, cwd=Path(os.sep), env=env)
    return (tried.text, tried.stderr) == ("answered", "")


def _without_callers_hooks_path() -> dict[str, str]:
    """A coordinator in Gemini CLI has hooks turned off by a variable, which no agent inherits."""
    return {
        name: "agenthome.unused"
        for name, key in os.environ.items()
        if name.startswith("GIT_CONFIG_KEY_") and key.lower() == "core.hookspath"
    }
