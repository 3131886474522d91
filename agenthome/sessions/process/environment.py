"""The environment of an agent's processes. They inherit only the variables on an allow-list."""

import os
import re
import shlex
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from agenthome.guard import worker_variables
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.guard.interpreter import python_command
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity, secrets
from agenthome.project.store.stored import Stored
from agenthome.sessions.process import tracking
from agenthome.util import files

_ALLOWED = """
    HOME USER LOGNAME SHELL PATH TMPDIR TZ LANG LANGUAGE LC_* XDG_*
    TERM COLORTERM TERMINFO TERMINFO_DIRS NO_COLOR EDITOR VISUAL PAGER TMUX_TMPDIR
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT
    GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM
    SSH_AUTH_SOCK GNUPGHOME
"""
# Where toolchains are installed. Not VIRTUAL_ENV or CARGO_TARGET_DIR, which belong to one checkout.
_TOOLCHAINS = """
    JAVA_HOME MAVEN_HOME M2_HOME GRADLE_HOME GRADLE_USER_HOME ANDROID_HOME ANDROID_SDK_ROOT
    GOROOT GOPATH GOMODCACHE GOCACHE CARGO_HOME RUSTUP_HOME DOTNET_ROOT CUDA_HOME
    NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL DENO_DIR NPM_CONFIG_USERCONFIG
    PYENV_ROOT POETRY_HOME PIP_CACHE_DIR PIP_CONFIG_FILE UV_CACHE_DIR UV_PYTHON_INSTALL_DIR
    RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR HOMEBREW_PREFIX DEVELOPER_DIR SDKROOT
"""
# These hooks act for the lead, and may need to record the agent in the main checkout.
_UNGUARDED = ("identity_create", "identity_delete")
_SECRET_NAMES = "AGENTHOME_SECRETS"
_COMPOSE_VARIABLE = "COMPOSE_PROJECT_NAME"
# A home from an earlier release has no such file, and so keeps the volumes that it has.
COMPOSE_PROJECT = Stored(f"{identity.FOLDER}/compose.json", str, field="name")


def selected(patterns: Collection[str]) -> dict[str, str]:
    """The caller's variables that match one of the patterns, less each that is named as `!NAME`."""
    # The caller may itself be an agent. Its secrets must not be passed on.
    callers_secrets = os.environ.get(_SECRET_NAMES, "").split()
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
        and f"!{name}" not in patterns
        and name not in callers_secrets
        and not name.startswith("AGENTHOME_")
    }


def inherited(extra: Iterable[str] = ()) -> dict[str, str]:
    env = selected([*_ALLOWED.split(), *_TOOLCHAINS.split(), *extra])
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    env["PATH"] = os.pathsep.join(f for f in folders if os.path.isabs(f) and not _in_virtualenv(f))
    return env


def passed(context: Context, extra: Iterable[str]) -> dict[str, str]:
    """What `inherited` gives, and the variables in `pass_env`."""
    return inherited([*extra, *context.settings.pass_env])


def for_agent(
    agent: Agent, purpose: str, extra: Iterable[str] = (), *, hook: bool = False
) -> dict[str, str]:
    """The full environment for one of an agent's processes.

    `purpose` labels the process, so that `tracking` can find it later. It also decides two things:
    a check's PATH points into the worktree, and the identity hooks get no guard.
    """
    context = agent.context
    trust.require(context, "pass_env")
    env = _no_hard_links(agent) | passed(context, extra)
    if agent.has_worktree and (purpose == "check" or agent.record.slot == MERGE_CHECK_SLOT):
        folders = map(Path, env["PATH"].split(os.pathsep))
        env["PATH"] = os.pathsep.join(str(_in_own_worktree(agent, f)) for f in folders)
    env["PATH"] = f"{_command_folder(context)}{os.pathsep}{env['PATH']}"
    env |= {
        "AGENTHOME_NAME": agent.name,
        "AGENTHOME_HOME": str(agent.home),
        "AGENTHOME_PORT": str(agent.record.port),
        tracking.MARK_VARIABLE: tracking.mark(agent, purpose),
    }
    is_users_choice = _COMPOSE_VARIABLE in env and _COMPOSE_VARIABLE in context.settings.pass_env
    if not is_users_choice and (project := COMPOSE_PROJECT.load(agent.home)):
        env[_COMPOSE_VARIABLE] = project
    if agent.has_worktree:
        env["AGENTHOME_WORKTREE"] = str(agent.worktree)
        env["AGENTHOME_BRANCH"] = agent.checkout.branch
    if context.main_checkout and (hook or agent.record.tracks_main):
        env["AGENTHOME_MAIN"] = str(context.main_checkout)
    if values := secrets.values(agent.home):
        env |= {**values, _SECRET_NAMES: " ".join(values)}
    return env if purpose in _UNGUARDED else worker_variables.for_agent(agent, env)


def held_back(agent: Agent, extra: Collection[str]) -> tuple[str, ...]:
    """The caller's variables that look like keys, and that `pass_env` could give the agent."""
    given = {*passed(agent.context, extra), *secrets.values(agent.home)}
    private = {_SECRET_NAMES, *os.environ.get(_SECRET_NAMES, "").split()}
    private |= {pattern[1:] for pattern in extra if pattern.startswith("!")}
    return tuple(name for name in secrets.key_like(os.environ) if name not in given | private)


def name_compose_project(agent: Agent) -> None:
    """Docker Compose names a project after its folder, which for every agent is `worktree`."""
    words = f"{agent.context.root.name[:30]}-{agent.name}-{agent.id[-6:]}".lower()
    COMPOSE_PROJECT.save(agent.home, re.sub("[^a-z0-9_]+", "-", words).lstrip("-_"))


def is_reserved(name: str) -> bool:
    """Whether a secret of this name would break the environment."""
    return name in ("HOME", "PATH", "PWD", "SHELL", "TERM") or name.startswith("AGENTHOME_")


def _no_hard_links(agent: Agent) -> dict[str, str]:
    """Through a hard link, an edit to a package would change every other install of it."""
    variables = {"UV_LINK_MODE": "copy", "pnpm_config_package_import_method": "clone-or-copy"}
    # pnpm 10 reads only npm's variables, and npm warns of one that it does not know.
    if agent.has_worktree and os.path.exists(agent.worktree / "pnpm-lock.yaml"):
        variables["npm_config_package_import_method"] = "clone-or-copy"
    return variables


def _in_own_worktree(agent: Agent, folder: Path) -> Path:
    """Map a PATH folder in the main checkout to the same folder in the agent's worktree.

    `npx` and direnv put the main checkout's programs on PATH, but a check must run the agent's.
    """
    main = agent.context.main_checkout
    if main is None or not folder.is_relative_to(main):
        return folder
    own = agent.worktree / folder.relative_to(main)
    return own if own.is_dir() or "node_modules" in own.parts else folder


def _in_virtualenv(folder: str) -> bool:
    return os.path.exists(Path(folder).parent / "pyvenv.cfg")


def _command_folder(context: Context) -> Path:
    """A folder for PATH that contains only the `agenthome` command.

    The installed command may be in the lead's virtualenv, which is not on the agent's PATH.
    """
    script = f'#!/bin/sh\nexec {shlex.join(python_command("agenthome"))} "$@"\n'
    path = context.store / "bin/agenthome"
    if os.pathsep in str(path):  # PATH has no way to quote a colon.
        import platformdirs

        path = platformdirs.user_state_path("agenthome") / "bin/agenthome"
    if files.read(path) != files.as_bytes(script):
        files.write(path, script, 0o777)
    return path.parent
