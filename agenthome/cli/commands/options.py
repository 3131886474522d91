"""The options that `new` shares with `team add` and `task assign`."""

from agenthome.cli.commands.define import option

BLUEPRINT = option(
    "--blueprint NAME|DIR",
    "The blueprint to take profiles from. By default, the one called `team`.",
)
REPO = option(
    "--repo DIR",
    "Make the worktrees from this repo. If you repeat the option, the last one is used, with a "
    "warning.",
)
HOME = option(
    "--home DIR", "Use this folder as the home. It must be new or empty. For one agent only."
)
BASE = option(
    "--base REF", "Start at REF, and not at main. Work from a local branch also lands there."
)
BRANCH = option(
    "--branch NAME",
    "The branch's name. By default, the `branch_prefix` setting followed by the agent's name. "
    "For one agent only.",
)
REUSE_BRANCH = option(
    "--reuse-branch",
    "Continue the branch if it exists, locally or as last fetched from the remote. Without "
    "this, an existing local branch is refused.",
)
SANDBOX = option("--sandbox", "Use the strict sandbox, which hides credentials.")
HOST = option("--host HOST", "Work on this host from the settings. `local` means this machine.")
MODEL = option(
    "--model MODEL",
    "The model, as the runtime names it. By default, the role's, or else the one in the settings.",
)

GOAL = option("--goal TEXT", "What the agent must do. Give - to read it from stdin.")
GOAL_FILE = option("--goal-file FILE", "Read the goal from this file.")
OUTPUTS = option(
    "--output PATH",
    "A file or folder that the agent must deliver, such as src/log.py in its worktree. A path in "
    "reports/ or scratch/ is in its home. Repeatable.",
)
CHECKS = option(
    "--check CMD", "A shell command that must pass in the agent's worktree. Repeatable."
)
