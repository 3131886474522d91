"""`init`, `lease init` and `blueprint new`: writing starter files."""

import json
import os
import shutil
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git.runner import git
from agenthome.guard.lease import rules
from agenthome.project import settings_files
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import records
from agenthome.util import files, trash

_SETTINGS = """\
# Settings for agenthome. Every key is optional. Values are the defaults, unless noted.

# Where new homes go. By default, that is beside the checkout, in ../REPO-agents.
# homes_dir = "../agents"

# By default, this is the branch that origin/HEAD points to, or else main, or else master.
# main_branch = "main"

# branch_prefix = ""        # "agents/" puts ana on the branch agents/ana
# runtime = "claude-code"   # or codex, gemini, opencode, pi, shell, or one of your own
# disposable = []           # not saved at retirement, such as ["build/"]
# setup_inputs = []         # `setup` runs again when one changes, such as ["package-lock.json"]
# spares = 0                # worktrees to keep checked out ahead of time

# guard = true              # git hooks that keep an agent off main and inside its lease
# agent_author = true       # commits name the agent as their author
# fence = true              # git stops with a hint when run in a home

# command_timeout = 1800    # seconds for a hook or a check
# lock_timeout = 120        # seconds to wait for another agenthome command

# Everything from here on takes effect only after `agenthome trust`.

# pass_env = []             # variables that agents and hooks get, such as ["DATABASE_URL"]
# allow_commands = []       # unconfined agents run these without asking, such as ["pytest *"]

[hooks]
# identity_create = ""      # in the home, before the worktree exists
# setup = ""                # in the worktree, such as "npm ci"
# teardown = ""             # in the worktree, before it is removed
# identity_delete = ""      # in the home, after the worktree is gone
# notify = ""               # an agent needs a person, or a run has ended; the event is on stdin

[land]
# check = "pytest -q"       # an example; it must pass on the merged result, and "" is no check
# tests = ["tests/"]        # an example; by default, the usual names of tests
# strategy = "merge"        # or "rebase", "squash"
# prove = false             # a change to code needs a test that fails without it
# review = false            # land and submit need an approval of that exact commit

[forge]                     # for `submit`; by default, worked out from the remote's URL
# kind = "github"           # an example; or "gitea", also for Forgejo, or "none"
# url = ""                  # such as "https://git.example.com"

[sandbox]                   # what a confined agent may touch
# network = true
# domains = []              # hosts to reach besides package registries; "*" is any, and localhost
# read = []                 # extra paths that agents can read
# write = []                # extra paths that agents can write
# hide = []                 # paths to hide from agents

# [runtimes.claude-code]
# confine = true            # false: no sandbox, and the runtime asks as it usually does
# fallback = "codex"        # an example; it carries on at a usage limit

# [runtimes.my-agent]
# command = ["my-agent", "--flag"]
"""


def write_settings_file(context: Context) -> Path:
    return _write_if_new(context, settings_files.to_edit(context), _SETTINGS)


def write_starter_lease(context: Context) -> Path:
    """Write a starter lease that allows the project's top-level files and folders.

    Dotfiles are left out, because that is where CI settings and secrets are kept.
    """
    checkout = context.place.checkout or context.root
    tracked = git(checkout if context.has_repo else context.common, "ls-files", "-z").fields
    top_level = sorted({"".join(path.partition("/")[:2]) for path in tracked})
    excluded = (rules.FILE, settings.FILE, "agents/")
    allowed = [name for name in top_level if name[0] not in ".!" and name not in excluded]
    lease = {
        "repo_root": ".",
        "allowed_write": [name.replace("\\", "?") for name in allowed] or ["src/", "tests/"],
        "forbidden": [".env", ".env.local", "secrets/", ".git/"],
        "max_untracked": 0,
    }
    return _write_if_new(context, checkout / rules.FILE, json.dumps(lease, indent=2) + "\n")


def write_starter_blueprint(context: Context, name: str) -> Path:
    """Copy the built-in blueprint into the project."""
    import tomlkit

    from agenthome.project.blueprints import formats, lookup

    folder = context.root / lookup.PROJECT / records.check_name(name, "a blueprint")
    if folder.exists():
        raise RefusedError("exists", f"{folder} already exists", "Edit it, or pick another name.")
    draft = folder.with_name(files.TEMPORARY_PREFIX + name)
    trash.discard(context.store, draft)
    shutil.copytree(lookup.builtin() / lookup.DEFAULT, draft, copy_function=shutil.copyfile)
    document = tomlkit.parse((draft / formats.OWN_FILE).read_text(encoding="utf-8"))
    document["name"] = name
    files.write(draft / formats.OWN_FILE, tomlkit.dumps(document))
    draft.rename(folder)
    return folder


def _write_if_new(context: Context, path: Path, text: str) -> Path:
    if os.path.lexists(path):
        context.note(f"{path.name} already exists, and was left as it is")
    else:
        files.write(path, text)
    return path
