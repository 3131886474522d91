"""The environment variables that turn the guard on in an agent's processes."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from agenthome.git import gitconfig
from agenthome.guard import generated_files
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.util import files


def with_guard(agent: Agent, env: Mapping[str, str]) -> dict[str, str]:
    """Put the git wrapper on PATH. For a worker, also turn the hooks on in the rest of the repo."""
    context = agent.context
    is_guarded = agent.has_worktree and context.settings.guard
    if not is_guarded or not generated_files.worker_file(agent).exists():
        return dict(env)
    agenthome_bin, rest = env["PATH"].split(os.pathsep, 1)
    ours = (_wrapper_folder(context), (agent.home / generated_files.GIT_IN_HOME).parent)
    folders = [str(folder) for folder in ours if os.pathsep not in str(folder)]
    guarded = {**env, "PATH": os.pathsep.join((agenthome_bin, *folders, rest))}
    conditions = [f"gitdir:**/worktrees/{agent.checkout.slot}"]
    if agent.record.tracks_main:
        # Gemini CLI overrides `core.hooksPath` in its shell. Git reads this variable after that.
        return _including(guarded, generated_files.folder(context) / "hooks.config", conditions)
    if agent.checkout.slot != generated_files.MERGE_CHECK_SLOT:
        conditions = generated_files.repo_conditions(context)
    return _including(guarded, generated_files.worker_file(agent), conditions) | {
        "AGENTHOME_LEAD_CONFIG": f"{env.get('HOME', '')}:{env.get('GIT_CONFIG_GLOBAL', '')}",
        "AGENTHOME_OWN_CONFIG": str(agent.checkout.git_dir / "agenthome-global-config"),
    }


def _including(env: dict[str, str], file: Path, conditions: list[str]) -> dict[str, str]:
    settings = [gitconfig.parameter(f"includeIf.{when}.path", file) for when in conditions]
    # Avoid GIT_CONFIG_KEY_0: git would break if a runtime dropped variables with KEY in their name.
    parameters = " ".join(filter(None, [env.get("GIT_CONFIG_PARAMETERS"), *settings]))
    return env | {"GIT_CONFIG_PARAMETERS": parameters}


def _wrapper_folder(context: Context) -> Path:
    guard = generated_files.folder(context)
    if os.pathsep not in str(guard):
        return guard / "bin"
    import platformdirs

    # PATH has no way to quote a colon.
    path = platformdirs.user_state_path("agenthome") / locate.fingerprint(context.store) / "git"
    files.write(path, generated_files.stub("git.sh", shlex.quote(str(guard))), 0o777)
    return path.parent
