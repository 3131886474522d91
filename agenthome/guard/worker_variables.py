"""The environment variables that give an agent's git its author, and turn the guard on."""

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


def for_agent(agent: Agent, env: dict[str, str]) -> dict[str, str]:
    if not agent.has_worktree:
        return env
    # GIT_AUTHOR_NAME would also reach work-main, and the repos that the agent's tests make.
    in_worktrees = [generated_files.worktrees_condition(agent.context)]
    env = _including(env, generated_files.author_file(agent), in_worktrees)
    if agent.context.settings.guard and generated_files.worker_file(agent).exists():
        env = _with_guard(agent, env)
    # If a runtime or a tool drops the variable, the git wrapper sets it again from this copy.
    return env | {"AGENTHOME_GIT_PARAMETERS": env["GIT_CONFIG_PARAMETERS"]}


def for_person(agent: Agent, env: Mapping[str, str]) -> dict[str, str]:
    """A person's environment, in which they are the author of their commits in this worktree."""
    if not generated_files.all_commits_mark(agent).exists():
        return dict(env)
    no_author = generated_files.folder(agent.context) / generated_files.NO_AUTHOR
    return _including(dict(env), no_author, [f"gitdir:**/worktrees/{agent.checkout.slot}"])


def _with_guard(agent: Agent, env: dict[str, str]) -> dict[str, str]:
    """Put the git wrapper on PATH. For a worker, also turn the hooks on in the rest of the repo."""
    context = agent.context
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
