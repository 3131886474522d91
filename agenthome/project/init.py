"""The files that `init` and `lease init` write. One that exists is left as it is."""

import json
import os
from pathlib import Path

from agenthome.config import settings
from agenthome.git.runner import git
from agenthome.lease import rules
from agenthome.state.context import Site
from agenthome.util import files

_SETTINGS = """\
# Settings for agenthome. Every key is optional, and the values shown first are the defaults.

# Where homes go. A folder outside the checkout is safe from `git clean -ffdx` and test runners.
# homes_dir = "agents/instances"

# Left out, this is the branch that origin/HEAD names, else main, else master.
# main_branch = "main"

# branch_prefix = ""        # "agents/" puts ana on the branch agents/ana
# runtime = "claude-code"   # or codex, gemini, opencode, pi, shell, or one of your own
# disposable = []           # not saved at retirement, such as ["build/"]
# spares = 0                # worktrees to keep checked out ahead of time

# guard = true              # git hooks that keep an agent off main and inside its lease
# agent_author = true       # commits name the agent as their author
# fence = true              # git stops with a hint when run in a home

# command_timeout = 1800    # seconds for a hook or a check
# lock_timeout = 120        # seconds to wait for another agenthome command

# Everything from here on takes effect only after `agenthome trust`.

# pass_env = []             # variables that agents and hooks get, such as ["DATABASE_URL"]

[hooks]
# identity_create = ""      # in the home, before the worktree exists
# setup = ""                # in the worktree, such as "npm ci"
# teardown = ""             # in the worktree, before it is removed
# identity_delete = ""      # in the home, after the worktree is gone

[land]
# check = ""                # must pass on the merged result, such as "pytest -q"

[sandbox]
# network = true
# read = []                 # more paths to show, to let be written, and to hide
# write = []
# hide = []

# [runtimes.my-agent]
# command = ["my-agent", "--flag"]
"""


def settings_file(site: Site) -> Path:
    return _write(site, site.root / settings.FILE, _SETTINGS)


def lease_file(site: Site) -> Path:
    """Allow what the project has at its top, less the dotfiles, where CI and secrets live."""
    checkout = site.place.checkout or site.root
    tracked = git(checkout if site.has_repo else site.common, "ls-files", "-z").fields
    tops = sorted({"".join(path.partition("/")[:2]) for path in tracked})
    allowed = [
        t for t in tops if t[0] not in ".!" and t not in (rules.FILE, settings.FILE, "agents/")
    ]
    lease = {
        "repo_root": ".",
        "allowed_write": [top.replace("\\", "?") for top in allowed] or ["src/", "tests/"],
        "forbidden": [".env", ".env.local", "secrets/", ".git/"],
        "max_untracked": 0,
    }
    return _write(site, checkout / rules.FILE, json.dumps(lease, indent=2) + "\n")


def _write(site: Site, path: Path, text: str) -> Path:
    if os.path.lexists(path):
        site.note(f"{path.name} already exists, and was left as it is")
    else:
        files.write(path, text)
    return path
