"""An agent's AGENTS.md: its role's instructions, then its paths, its rules and its lease."""

from agenthome.lease import markdown
from agenthome.lease.rules import Lease
from agenthome.results import Profile
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util.text import code


def compose(context: Context, record: Record, profile: Profile, lease: Lease) -> str:
    rules = [
        *(_git_rules(context, record) if record.has_worktree else _NO_REPO_RULES),
        *_HOME_RULES,
    ]
    sections = [
        profile.instructions.strip(),
        "# Your workplace",
        f"You are {code(record.name)}, with the profile {code(record.profile)}. "
        "agenthome wrote this file, and `agenthome team refresh` rewrites it.",
        _bullet_list(_places(context, record)),
        "## Rules",
        _bullet_list(rules),
        *(["## Your lease", markdown.describe(lease)] if record.has_worktree else []),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


_NO_REPO_RULES = ["You have no repo, worktree or branch. Do not run git in your home."]

_NON_WORKER_RULES = [
    "Do not use `git stash`: every agent shares one stash, and may pop yours. Commit instead.",
    "Do not change `git config`: that is shared too.",
]
_WORKER_RULES = [
    "Prefer a commit to `git stash`: `git stash list` shows everyone's entries, and you may use "
    "only your own.",
    "Run `git` by that name, not by a path. That keeps your `git config` apart from your lead's.",
]

_HOME_RULES = [
    "If there is a `TASK.md` in your home, it is your task. When its outputs are on disk, run "
    "`agenthome task done`. Saying that you have finished delivers nothing.",
    "Put findings in `reports/` and throwaway files in `scratch/`. Neither is in the repo.",
    "Run identity commands, such as `agenthome whoami`, from your home.",
    "Never move, rename or copy your home: your identity is bound to its path.",
]


def _places(context: Context, record: Record) -> list[str]:
    places = [f"Home: {code(record.home)}"]
    if record.has_worktree:
        places.append(f"Worktree: {code(record.worktree)}, on the branch {code(record.branch)}")
    if record.tracks_main and context.main_checkout:
        places.append(
            f"Main checkout: {code(record.work_main)}, a link to {code(context.main_checkout)}"
        )
    return [*places, "Ports: `$AGENTHOME_PORT` and the next nine"]


def _git_rules(context: Context, record: Record) -> list[str]:
    main = code(context.main_branch)
    on_main = (
        f"Commit docs, decisions and memory straight to {main} from `work-main/`. That checkout is "
        "shared: stage only your own files, and never switch its branch, reset it or clean it. "
        "Code goes through your worktree. Never delete `work-main/`: it is your lead's checkout."
        if record.tracks_main and context.main_checkout
        else f"Leave the main checkout alone. A lead lands your commits on {main}."
    )
    return [
        "Run git, builds and tests in `worktree/`. Your home is not a repo, and git fails there.",
        "Before you start, read the project's own instructions: `worktree/AGENTS.md` or "
        "`worktree/CLAUDE.md`, where they exist.",
        f"Commit on {code(record.branch)}. From your worktree, never check out, move or push "
        f"{main} or another agent's branch. To catch up, merge {main} into yours.",
        on_main,
        *(_NON_WORKER_RULES if record.tracks_main or not context.settings.guard else _WORKER_RULES),
    ]


def _bullet_list(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
