"""The contents of the guard's files. All but the last two are in the store's `guard/` folder.

config, index/       an includeIf for each agent's worktree, which loads its file in agents/
agents/<slot>        for git in that worktree: the hooks, a credential helper
workers/<slot>       for git with that worker's environment, anywhere in the repo
hooks.config         turns the hooks on
in-place.config      points git at hooks/, as long as the repo has not moved
no-author.config     takes the agent's name off a person's commits, for `open`
branches/<branch>    exists for each agent's branch
leases/<slot>        the agent's lease as an awk program, for the pre-commit hook
cache/               the settings, and main's lease, as the hooks last read them
hooks/, bin/git      the hooks, and the wrapper around git; both source the *.sh files
in the agent's state its name as the author, which only its own environment includes
in the agent's home  the same hooks, for when the repo has moved, and `GIT_IN_HOME`
"""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from agenthome.git import gitconfig
from agenthome.guard.lease import quick_check, rules
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity, secrets

SLOT_PREFIX = "agenthome-"
MERGE_CHECK_SLOT = f"{SLOT_PREFIX}landing"
NO_AUTHOR = "no-author.config"

# Setting `core.hooksPath` hides every project hook, so each needs a stub that calls it.
# `push-to-checkout` and `proc-receive` are left out: git behaves differently if they merely exist.
HOOKS = tuple(
    """
    applypatch-msg commit-msg p4-changelist p4-post-changelist p4-pre-submit p4-prepare-changelist
    post-applypatch post-checkout post-commit post-index-change post-merge post-receive post-rewrite
    post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
    pre-receive prepare-commit-msg reference-transaction sendemail-validate update
    """.split()  # noqa: SIM905
)
_REFUSAL = (
    'echo "agenthome: git was refused, since the guard cannot run $agenthome_loading." '
    '"Ask a person to run: agenthome doctor --fix" >&2; exit 1'
)
# What hook.sh and git.sh start with. After an error in a sourced file, some shells exit and others
# go on, and an empty file is no error at all. So a script counts only if its last line has run.
_PRELUDE = f"""agenthome_loading= newline='
'
refuse_as_damaged() {{
    trap - EXIT
    agenthome_loading=$1
    {_REFUSAL}
}}
load() {{
    set -- "$1" "$agenthome_loading"
    agenthome_loading=$1 agenthome_loaded=
    . "$guard/$1" && [ "$agenthome_loaded" = "$1" ] || refuse_as_damaged "$1"
    agenthome_loading=$2
}}
"""
GIT_IN_HOME = f"{identity.HOOKS_TOP}/guard/bin/git"
"""This comes after the wrapper on PATH. A shell passes over a wrapper that it cannot run."""
_REFUSING_GIT = f"""#!/bin/sh
agenthome_loading=bin/git
trap 'echo "If the repo has moved, they must also restart this agent." >&2' EXIT
{_REFUSAL}
"""
# Git reads a worktree's `config.worktree` after the guard's include, so a `core.hooksPath` there
# would override the guard's. This text goes at the end of that file. Git adds a new `core` key to
# the last `[core]` section, so the guard's hooks path is still read last.
WORKTREE_CONFIG_END = "[core]\n[include]\n\tpath = ../../agenthome/guard/hooks.config\n"

_MAIN_SCRIPTS = ("git.sh", "hook.sh")

Settings = Iterator[tuple[str, object]]


def folder(context: Context) -> Path:
    return context.store / "guard"


def shared_files(context: Context) -> dict[Path, str]:
    """The files that all agents share. Those that start with `#!` must be executable."""
    guard = folder(context)
    return {
        **{guard / name: text for name, text in _scripts().items()},
        **{guard / "hooks" / name: stub("hook.sh") for name in HOOKS},
        guard / "bin/git": stub("git.sh"),
        guard / "in-place.config": gitconfig.text(_hooks_in_place(context)),
        guard / "hooks.config": gitconfig.text(_hooks(context)),
        guard / NO_AUTHOR: gitconfig.text([("author.name", ""), ("author.email", "")]),
    }


def agent_files(agent: Agent) -> dict[Path, str]:
    return {
        author_file(agent): gitconfig.text(_author(agent)),
        worker_file(agent): gitconfig.text(_worker_settings(agent)),
        folder(agent.context) / "branches" / agent.checkout.branch: "",
        agent_file(agent): gitconfig.text(_worktree_settings(agent)),
    }


def files_in_home(agent: Agent) -> dict[Path, str]:
    """Every hook in the home is a link to `any`."""
    guard = "$(git rev-parse --path-format=absolute --git-common-dir)/agenthome/guard"
    return {
        agent.home / GIT_IN_HOME: _REFUSING_GIT,
        agent.home / identity.HOOKS / "any": stub("hook.sh", guard),
    }


def agent_file(agent: Agent) -> Path:
    return folder(agent.context) / "agents" / agent.checkout.slot


def worker_file(agent: Agent) -> Path:
    return folder(agent.context) / "workers" / agent.checkout.slot


def author_file(agent: Agent) -> Path:
    return agent.state_folder / "author.config"


def all_commits_mark(agent: Agent) -> Path:
    """If this file exists, the agent is the author even for a process without its environment."""
    return agent.state_folder / "authors-all-commits"


def lease_file(agent: Agent) -> Path:
    return folder(agent.context) / "leases" / agent.checkout.slot


def cache_folder(context: Context) -> Path:
    return folder(context) / "cache"


def repo_conditions(context: Context) -> list[str]:
    """The `includeIf` conditions for this repo's checkouts, at the repo's current path."""
    return [_main_condition(context), f"{_main_condition(context)}/worktrees/*"]


def worktrees_condition(context: Context) -> str:
    """The condition for this repo's linked worktrees, and for their submodules."""
    return f"{_main_condition(context)}/worktrees/**"


def _main_condition(context: Context) -> str:
    kind = "gitdir/i" if context.ignores_case else "gitdir"
    return f"{kind}:{gitconfig.literal_pattern(os.fspath(context.common))}"


def version() -> str:
    """Changes whenever a release changes the scripts."""
    return hashlib.sha256("".join(_scripts().values()).encode()).hexdigest()[:12]


@cache
def _scripts() -> dict[str, str]:
    """The scripts by name, in the order in which to write them.

    An agent may run git during an upgrade. The main scripts come first, since they refuse to load
    an earlier release's scripts, whereas that release's would go on with scripts that do not fit.
    """
    scripts = dict.fromkeys(_MAIN_SCRIPTS, "")
    for path in sorted(Path(__file__).parent.glob("*.sh")):
        source = path.read_text(encoding="utf-8")
        # A shell reads all that is in braces before it runs any, so no half of a script ever runs.
        if path.name in _MAIN_SCRIPTS:
            scripts[path.name] = f"{{\n{_PRELUDE}\n{source}exit\n}}\n"
        else:
            scripts[path.name] = f"{{\n{source}agenthome_loaded={path.name}\n}}\n"
    return scripts


def stub(script: str, guard: str | None = None) -> str:
    """A program that runs one of the main scripts, and refuses if a script fails to load.

    `guard` is shell text for the guard's folder. By default, that is the folder above the program.
    git.sh and hook.sh read a hook's second line to tell that the hook is whole, and ours.
    """
    source = f'. "${{0%/*}}/../{script}"'
    if guard:
        source = f'agenthome_guard={guard}; . "$agenthome_guard/{script}"'
    trap = f"""trap '[ -z "$agenthome_loading" ] || {{ {_REFUSAL}; }}' EXIT"""
    return f"#!/bin/sh\n{{ # ../{script}\nagenthome_loading={script}\n{trap}\n{source}\n}}\n"


def _hooks(context: Context) -> Settings:
    # An absolute hooks path breaks when the repo is moved, and git then silently runs no hooks.
    # The home always moves with the worktree, so its hooks are used until the guard is repaired.
    yield "core.hooksPath", f"../{identity.HOOKS}"
    yield from ((f"includeIf.{here}.path", "in-place.config") for here in repo_conditions(context))


def _hooks_in_place(context: Context) -> Settings:
    yield "core.hooksPath", folder(context) / "hooks"
    quoted_guard = shlex.quote(str(folder(context)))
    # On git 2.54+, these run the guard even if a hook file is lost, replaced or not executable.
    for event in ("reference-transaction", "pre-push", "pre-commit", "pre-rebase"):
        early_exit = '[ "$1" = prepared ] || exit 0; ' if event == "reference-transaction" else ""
        variables = f"agenthome_backup_for={event} agenthome_guard={quoted_guard}"
        script = '"$agenthome_guard/hook.sh"'
        check = f"[ -s {script} ] || {{ agenthome_loading=hook.sh; {_REFUSAL}; }}"
        command = f"{early_exit}{variables}; {check}; . {script} #"
        yield f"hook.agenthome-{event}.event", event
        yield f"hook.agenthome-{event}.command", command


def _guard_settings(agent: Agent) -> Settings:
    yield "include.path", "../hooks.config"
    yield "agenthome.name", agent.name
    yield "agenthome.slot", agent.checkout.slot
    yield "agenthome.branch", agent.checkout.branch
    yield "agenthome.main", agent.context.main_branch
    yield "agenthome.target", agent.target_branch
    yield "agenthome.bases", " ".join(agent.base_branches())
    yield "agenthome.checkout", agent.context.main_checkout or ""
    yield "agenthome.allowLists", quick_check.digest(rules.agent_allow_lists(agent.record))


def merge_check_settings(agent: Agent) -> Settings:
    """For the merge check, which has a git config of its own and no hooks."""
    yield from _include_own_config(agent.replace(sandbox=False), "config", "remotes/config")
    yield "agenthome.name", agent.name
    yield "agenthome.slot", agent.checkout.slot
    yield "agenthome.ownConfig", "true"


def _include_own_config(agent: Agent, *names: str) -> Settings:
    """Include what a worker has set through the wrapper. The files are in its git dir."""
    # A sandboxed agent gets none. The lead's git reads these files too, so the agent could use them
    # to run commands outside its sandbox.
    if not agent.record.sandbox:
        for name in names:
            yield "include.path", f"../../../worktrees/{agent.checkout.slot}/agenthome-{name}"


def _author(agent: Agent) -> Settings:
    if agent.context.settings.agent_author:
        yield "author.name", agent.name
        yield "author.email", agent.record.author_email


def _worker_settings(agent: Agent) -> Settings:
    if agent.context.settings.guard and not agent.record.tracks_main:
        # The worktree's settings include this too. Here it comes after all of the repo's config.
        yield from _include_own_config(agent, "config")
        yield from _guard_settings(agent)
        yield from _author(agent)
        yield "agenthome.worker", "true"
        yield "agenthome.ownConfig", "" if agent.record.sandbox else "true"


def _worktree_settings(agent: Agent) -> Settings:
    yield "agenthome.version", version()
    yield from _include_own_config(agent, "global-copy", "config", "remotes/config")
    if agent.context.settings.guard:
        yield from _guard_settings(agent)
    if all_commits_mark(agent).exists():
        yield from _author(agent)
    yield from token_settings(agent)


def token_settings(agent: Agent) -> Settings:
    """The settings that make git use the agent's token, if it has one, and not the lead's."""
    if agent.record.token_origin:
        # An empty value clears the earlier values, which are the lead's helpers or headers.
        yield "credential.helper", ""
        yield from ((f"http.{url}.extraHeader", "") for url in _header_urls(agent))
        yield f"credential.{agent.record.token_origin}.helper", _credential_helper(agent)


def _header_urls(agent: Agent) -> list[str]:
    """The URLs whose `extraHeader` must be cleared.

    Git uses only the URL that matches best, so this lists every URL that the lead may use.
    """
    origin, settings = str(agent.record.token_origin), agent.context.git_config
    configured = [
        key.removeprefix("http.").rpartition(".")[0]
        for key in settings
        if key.startswith("http.") and key.endswith(".extraheader")
    ]
    remotes = [url for key, url in settings.items() if re.fullmatch(r"remote\..*url", key)]
    host = str(urlsplit(origin).hostname)
    urls = [url for url in configured if host in url.lower() or "*" in url]
    return sorted({origin, *urls, *(url for url in remotes if url.startswith(f"{origin}/"))})


def _credential_helper(agent: Agent) -> str:
    """A helper that reads the token's file, so the token is never in config or a command line."""
    token = shlex.quote(str(secrets.path(agent.home, secrets.GIT_TOKEN)))
    answer = f"printf 'username=x-access-token\\npassword=' && cat {token} && echo"
    return f'!f() {{ test "$1" != get || {{ {answer}; }}; }}; f'
