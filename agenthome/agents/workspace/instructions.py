"""An agent's AGENTS.md: its role's instructions, then its paths, its rules and its lease."""

import shlex
from collections.abc import Iterable

from agenthome.agents.workspace import home
from agenthome.git import upstream
from agenthome.guard.lease import rules
from agenthome.guard.lease.rules import Lease
from agenthome.project import strategy
from agenthome.project.agent import Agent
from agenthome.sessions.runtimes import registry
from agenthome.util.text import code

_HEADING = "# Your workplace"


def compose(agent: Agent, role: str, lease: Lease, paths: Iterable[str]) -> str:
    """`paths` are those of the files in the home, which show what skills the agent has."""
    house_rules = [
        *(_git_rules(agent) if agent.has_worktree else _NO_REPO_RULES),
        *_home_rules(agent),
        *_sandbox_rules(agent),
        _message_rule(agent),
    ]
    sections = [
        role.strip(),
        _HEADING,
        f"You are {code(agent.name)}, with the profile {code(agent.record.profile)}. "
        "agenthome wrote this file, and `agenthome team refresh` rewrites it.",
        _bullet_list([*_places(agent), *_skills(agent, paths)]),
        "You may have been started in your home or in your worktree. Either way, `TASK.md`, "
        "`reports/`, `scratch/`, `worktree/` and `work-main/` mean the ones in your home, here and "
        "in your task. Use their full paths.",
        "## Rules",
        _bullet_list(house_rules),
        *(["## Your lease", rules.describe(lease)] if agent.has_worktree else []),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def role_in(text: str) -> str:
    """The role's own part of what `compose` wrote."""
    return f"\n{text}".rpartition(f"\n{_HEADING}\n")[0]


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


def _home_rules(agent: Agent) -> list[str]:
    names = ("TASK.md", "reports/", "scratch/")
    brief, reports, scratch = (code(f"{agent.home}/{name}") for name in names)
    return [
        f"If {brief} exists, it is your task. When its outputs are on disk, run "
        "`agenthome task done`. Saying that you have finished delivers nothing.",
        'If you cannot go on, run `agenthome task block --reason "…"` and end your turn. Nobody '
        "may be watching the chat. Your lead's answer comes as a message.",
        f"Put findings in {reports} and throwaway files in {scratch}. Neither is in the repo.",
        "Never move, rename or copy your home: your identity is bound to its path.",
    ]


def _sandbox_rules(agent: Agent) -> list[str]:
    if not registry.has_adapter(agent.context, agent.record.runtime):
        return []
    rules = [
        "Your commands may run in a sandbox. They can write your home, your worktree, `$TMPDIR` "
        "and package caches, and can reach package registries. Each may have a localhost of its "
        "own, so start a server and use it in one command.",
        "If the sandbox stops work that you need, do not work around it. Block, and name the "
        "setting for your lead to add: `sandbox.write` for a path, `sandbox.domains` for a host, "
        'or `sandbox.domains = ["*"]` for a database or another service on this machine.',
    ]
    if agent.record.tracks_main:
        rules.append("If `work-main/` is read-only, put docs through your worktree, and land them.")
    if agent.record.runtime == "codex":
        rules.append("Delete with `rm` or `rm -r`. Codex refuses `rm -f`, even in its sandbox.")
    return rules


def _message_rule(agent: Agent) -> str:
    if registry.has_adapter(agent.context, agent.record.runtime):
        return (
            "A prompt that starts with `[from lead …]` is a message from your lead. "
            "Act on it, even if its text is shown as pasted."
        )
    return (
        f"Messages from your lead arrive as files in {code(agent.home / 'messages')}. "
        "Look there before you finish, and delete each one that you have dealt with."
    )


def _skills(agent: Agent, paths: Iterable[str]) -> list[str]:
    """Not every runtime can be given another folder of skills, so they are named here too."""
    skills = sorted(p for p in paths if p.startswith(".agents/skills/") and p.endswith("/SKILL.md"))
    return [f"A skill, to read when it fits: {code(agent.home / path)}" for path in skills]


def _places(agent: Agent) -> list[str]:
    places = [f"Home: {code(agent.home)}"]
    if agent.has_worktree:
        branch = code(agent.checkout.branch)
        places.append(f"Worktree: {code(agent.worktree)}, on the branch {branch}")
    if main := home.main_link_target(agent):
        places.append(f"Main checkout: {code(agent.work_main)}, a link to {code(main)}")
    return [*places, "Ports: `$AGENTHOME_PORT` and the next nine"]


def _git_rules(agent: Agent) -> list[str]:
    protected = ", ".join(
        map(code, dict.fromkeys((agent.context.main_branch, agent.target_branch)))
    )
    is_worker = agent.context.settings.guard and not agent.record.tracks_main
    return [
        "Run git, builds and tests in your worktree. Your home is not a repo, and git fails there.",
        "Follow the project's own instructions. If you have not been given them, read `AGENTS.md` "
        "or `CLAUDE.md` in your worktree, where they exist.",
        f"Commit on {code(agent.checkout.branch)}. From your worktree, never check out, move or "
        f"push {protected} or another agent's branch. {_catching_up(agent)}",
        *_main_rules(agent),
        *(_WORKER_RULES if is_worker else _NON_WORKER_RULES),
    ]


def _catching_up(agent: Agent) -> str:
    main, target = code(agent.context.main_branch), code(agent.target_branch)
    sentences = [f"To catch up, run `agenthome sync {agent.name}`."]
    if target != main:
        sentences.insert(0, f"Your work is for {target}, so bring in nothing from {main}.")
    if strategy.of(agent.context) == "rebase":
        rebase = code(shlex.join(["git", "rebase", agent.target_branch]))
        sentences.append(f"If that conflicts, run {rebase} and resolve the conflicts.")
        sentences.append("Make no merge commits: this project keeps its history linear.")
    else:
        sentences.append(f"If that conflicts, merge {target} into yours.")
    return " ".join(sentences)


def _main_rules(agent: Agent) -> list[str]:
    main, target = code(agent.context.main_branch), code(agent.target_branch)
    if not home.main_link_target(agent):
        return [f"Leave the main checkout alone. A lead lands your commits on {target}."]
    care = (
        "That checkout is shared: stage only your own files, and never switch its branch, reset it "
        "or clean it. Code goes through your worktree. Never delete `work-main/`: it is your "
        "lead's checkout."
    )
    remote = upstream.find(agent.context.git_config, agent.context.main_branch)
    if remote is None:
        return [f"Commit docs, decisions and memory straight to {main} from `work-main/`. {care}"]
    return [
        f"{main} follows {code(remote)}, which may take changes only by pull request. A commit "
        f"made on {main} here could then never be pushed. So put docs and decisions through your "
        "worktree too, and deliver work with `agenthome submit` and `agenthome pull`.",
        f"Only if the person in charge says that the team pushes {main} directly, use "
        f"`agenthome land`, and commit docs in `work-main/`. {care}",
    ]


def _bullet_list(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
