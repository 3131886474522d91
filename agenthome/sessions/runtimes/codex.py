"""Codex."""

import json
import os
import re
import shlex
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any

from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.project.task import Usage
from agenthome.results import Activity
from agenthome.sessions.runtimes import allowed, base, hooks
from agenthome.sessions.runtimes.base import Adapter, Launch, Observation, RunEvent, Runtime, option
from agenthome.util import files

_SETTINGS = {
    # A login shell resets PATH, which would lose `agenthome` and the guard's `git`.
    "allow_login_shell": False,
    # With the home as its project root, Codex loads the instructions, skills, rules and settings
    # of both the home and the worktree.
    "project_root_markers": [identity.FOLDER],
    # The title tells us what Codex is doing, even before the user has approved our hooks.
    "tui.terminal_title": ["spinner", "run-state", "session-id"],
}
_REPORTED = ("UserPromptSubmit", "PermissionRequest", "Stop")
_APP_SERVER_SECONDS = 10
_SANDBOX_TABLE = "sandbox_workspace_write"
_KEPT_FILES = (*allowed.MAINS_GIT_FILES, "packed-refs", "shallow")
# Codex creates a read-only path that has gone, and main would then seem to be in a rebase.
_TEMPORARY_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
_TITLE = re.compile(r"(Action Required|Ready|Working|Thinking|Waiting) \|.*?([0-9a-f-]{20,})")
_ACTIVITIES: dict[str, Activity] = {"Action Required": "waiting", "Ready": "idle"}
_PROMPT_ENTRY = r'[^{]*\{"type":"task_started"'


def _configure(agent: Agent, launch: Launch) -> Launch:
    files.write(agent.home / ".codex/rules/agenthome.rules", _rules(agent))
    user_config = base.read_config(_codex_home(launch) / "config.toml")
    # Without --no-daemon, all agents' tools run in one daemon, with the first agent's environment.
    args = ["exec", "--json"] if launch.mode.headless else ["--no-daemon", "--no-alt-screen"]
    args += _flags(_SETTINGS)
    args += _sandbox(agent, launch, user_config)
    args += _hooks(agent, launch, user_config)
    args += option("resume", launch.conversation)
    if launch.prompt:
        args.append(launch.prompt)
    return launch.adding(args, allowed.without_maintenance(launch.command.env))


def _codex_home(launch: Launch) -> Path:
    return Path(launch.command.env.get("CODEX_HOME") or Path.home() / ".codex")


def _flags(settings: dict[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={base.toml(value)}")]


def _sandbox(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """Git and the task's checks stay in Codex's sandbox, which gets the folders that they write."""
    system = base.read_config(Path("/etc/codex/config.toml"))
    project = base.read_config(launch.command.cwd / ".codex/config.toml")
    config = system | user_config | project
    if config.get("sandbox_mode") == "danger-full-access":
        return []
    folders = [agent.home, agent.inbox]
    if agent.has_worktree:
        shared = (agent.context.common / name for name in allowed.WRITTEN_BY_COMMITS)
        folders += [agent.checkout.git_dir, *filter(Path.is_dir, shared)]
    args = [word for folder in folders for word in ("--add-dir", str(folder))]
    if "default_permissions" in config:  # We must not override the paths that this profile denies.
        return args
    if agent.has_worktree and not (agent.context.common / "reftable").is_dir():
        options = system.get(_SANDBOX_TABLE, {}) | user_config.get(_SANDBOX_TABLE, {})
        profile = _profile(agent, options)
        # Only Codex knows whether it trusts the project's options.
        command = shlex.join(launch.command.argv)
        is_set_elsewhere = _SANDBOX_TABLE in project or _SANDBOX_TABLE in command
        if not is_set_elsewhere and all(starmap(_can_be_in_profile, profile["filesystem"].items())):
            settings = {"default_permissions": "agenthome", "permissions.agenthome": profile}
            return [*_flags(settings), *args]
        agent.note("Codex's sandbox cannot let git lock refs here, so it should merge, not rebase")
    return ["--sandbox", "workspace-write", *args]


def _profile(agent: Agent, options: dict[str, Any]) -> dict[str, Any]:
    """Codex's workspace-write mode with the user's `options`, in which git can lock its refs.

    Each commit and merge creates `packed-refs.lock` at the top of the shared git dir. Without that
    lock, a rebase leaves a cherry-pick that can never be ended. Only a permission profile can make
    the folder writable, and keep what is in it read-only.
    """
    common = agent.context.common
    access = dict.fromkeys((*options.get("writable_roots", ()), str(common)), "write")
    for key, folder in (("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")):
        if options.get(key):
            access[folder] = "read"
    with suppress(FileExistsError):
        (common / "hooks").mkdir()
    for entry in common.glob("[!.]*"):  # Names with a dot are Codex's own mount points.
        is_kept = entry.is_dir() or entry.is_symlink() or entry.name in _KEPT_FILES
        if is_kept and entry.name not in (*allowed.WRITTEN_BY_COMMITS, *_TEMPORARY_FOLDERS):
            access[str(entry)] = "read"
    pointers = (agent.checkout.git_dir / name for name in allowed.POINTER_FILES)
    access |= {str(path): "read" for path in pointers if path.exists()}
    network = {"enabled": options.get("network_access", False)}
    return {"extends": ":workspace", "filesystem": access, "network": network}


def _can_be_in_profile(path: str, access: str) -> bool:
    """Codex refuses a relative path, a wildcard, and a read-only path that is a link."""
    is_plain = re.fullmatch(r"[/~:][^][*?]*", path) is not None
    return is_plain and not (access == "read" and os.path.islink(path))


def _rules(agent: Agent) -> str:
    """An allowed command runs outside Codex's sandbox. The strictest matching rule wins."""
    lines = []
    granted = allowed.for_agent(agent).granted
    for decision, patterns in (("allow", granted), ("prompt", allowed.ASK)):
        for pattern in patterns:
            with suppress(ValueError):
                words = shlex.split(pattern.removesuffix(" *"))
                if words and "*" not in "".join(words):  # A rule can only match the first words.
                    prefix = json.dumps(words, ensure_ascii=False)
                    lines.append(f'prefix_rule(pattern={prefix}, decision="{decision}")\n')
    return "".join(lines)


def _hooks(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """The flags for our hooks, once the user has approved them. Codex would stop at a dialog.

    An approval covers a hook's exact text, so the text is the same for every agent.
    """
    script = f'"$AGENTHOME_HOME/{hooks.SCRIPT}"'
    registered = hooks.settings(script, "PreToolUse", "apply_patch", _REPORTED)
    flags = _flags({f"hooks.{event}": hook for event, hook in registered.items()})
    root = agent.context.root
    has_approved_any = "<session-flags>" in str(user_config.get("hooks"))
    if has_approved_any and _are_approved(launch.adding(flags), root):
        return flags
    command = shlex.join([*launch.command.argv, "--no-daemon", "--cd", str(root), *flags])
    approve = base.write_config(agent, "approve-codex-hooks", f"exec {command}\n")
    agent.note(
        "Codex runs without the write hook until you approve it, once for all agents: "
        f'run `sh {shlex.quote(str(approve))}`, choose "Trust all", quit, and restart the agent'
    )
    return []


def _are_approved(launch: Launch, root: Path) -> bool:
    """Ask Codex, since only it knows how it digests a hook."""
    client = {"name": "agenthome", "version": "1"}
    requests: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    ]
    with suppress(OSError, ValueError, LookupError):
        (answer,) = _ask_app_server(launch, root, requests)["result"]["data"]
        ours = [hook for hook in answer["hooks"] if hook["source"] == "sessionFlags"]
        return bool(ours) and all(hook["trustStatus"] == "trusted" for hook in ours)
    return False


def _ask_app_server(launch: Launch, root: Path, requests: list[dict[str, Any]]) -> Any:
    """The answer to the last request. The server exits if its stdin ends, so that stays open."""
    with subprocess.Popen(
        [*launch.command.argv, "app-server"],
        cwd=root,
        env=launch.command.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        assert server.stdin and server.stdout
        timeout = threading.Timer(_APP_SERVER_SECONDS, server.terminate)
        timeout.start()
        try:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            answers = map(json.loads, server.stdout)
            return next((a for a in answers if a.get("id") == requests[-1]["id"]), {})
        finally:
            timeout.cancel()
            server.terminate()


def _observe(agent: Agent, launch: Launch, title: str, screen: str) -> Observation | None:
    found = _TITLE.search(title)
    if found is None:
        return None
    activity, short_id = _ACTIVITIES.get(found[1], "working"), found[2]
    choices = re.findall(r"(?m)^ *\u203a (.*)", screen)
    if choices and re.match(r"\d+\. ", choices[-1]) and "esc" in screen.rstrip()[-200:]:
        activity = "waiting"  # The title does not tell of a menu.
    # The title cuts the id short. The transcript, which the first prompt creates, has all of it.
    for path in _codex_home(launch).glob(f"sessions/*/*/*/rollout-*-{short_id}*"):
        conversation = short_id + path.name.partition(short_id)[2].partition(".")[0]
        end = "" if activity == "working" else base.end_of_transcript(path)
        error = _last_error(end) if activity == "idle" else None
        last_prompt = base.time_of_last(_PROMPT_ENTRY, end)
        return Observation(activity, error, conversation, bool(error), last_prompt=last_prompt)
    return Observation(activity)


def _last_error(end_of_transcript: str) -> str | None:
    """Why the last turn failed, if it did. No hook tells that."""
    with suppress(ValueError, LookupError, TypeError):
        last = json.loads(end_of_transcript.rstrip().rpartition("\n")[2])["payload"]
        return f"its turn failed: {last['error']['message']}"
    return None


def _read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "thread.started":
        yield RunEvent(conversation=event["thread_id"])
    elif event["type"] == "item.completed":
        yield from _read_item(event["item"])
    elif event["type"] == "turn.completed":
        usage = event["usage"]
        yield RunEvent(usage=Usage(usage["input_tokens"] + usage["output_tokens"]))
    elif event["type"] == "turn.failed":
        yield RunEvent(error=event["error"]["message"])


def _read_item(item: dict[str, Any]) -> Iterator[RunEvent]:
    if item["type"] == "command_execution":
        call, was_denied = item["command"], item["exit_code"] is None
    elif item["type"] == "file_change":
        call = "edit " + ", ".join(change["path"] for change in item["changes"])
        was_denied = item["status"] != "completed"
    else:
        yield RunEvent(item.get("text") or item.get("message") or "")
        return
    yield RunEvent(denied=call) if was_denied else RunEvent(f"> {call}")


RUNTIME = Runtime(
    ("codex",),
    env=("OPENAI_*", "CODEX_HOME", "CODEX_API_KEY"),
    state=("~/.codex/", "$CODEX_HOME/"),
    adapter=Adapter(_configure, _read_event, "\u203a", _observe, usage_is_running_total=True),
)
