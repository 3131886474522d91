"""The script in an agent's home that a runtime's hooks call, and the settings that register it."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agenthome.guard.interpreter import PYTHON_FLAGS
from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.sessions.runtimes import base
from agenthome.util import files

SCRIPT = f"{identity.RUNTIME}/hook"

_TEXT = """\
#!/bin/sh
run() {{ read -r python < {python} && "$python" {flags} -m "$@"; }}
case $1 in
write) run agenthome.guard.write_hook {home} ;;
report) run agenthome.sessions.runtimes.report_hook {inbox} ;;
checkpoint) [ ! -e {worktree} ] || run agenthome.saving.checkpoints.hook {worktree} {name} ;;
check) run agenthome.sessions.runtimes.claude_code.check_hook {home} ;;
esac
"""


def write_script(agent: Agent) -> None:
    agent.inbox.mkdir(parents=True, exist_ok=True)
    paths = {"python": agent.store / "python", "home": agent.home, "inbox": agent.inbox}
    paths["worktree"] = agent.worktree
    quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
    text = _TEXT.format(flags=" ".join(PYTHON_FLAGS), name=shlex.quote(agent.name), **quoted)
    files.write(agent.home / SCRIPT, text, 0o700)


def write_plugin(agent: Agent, name: str, **values: object) -> Path:
    """Copy one of our JavaScript files to the home, with `agent` defined at its top."""
    values |= {"home": str(agent.home), "hook": str(agent.home / SCRIPT)}
    source = Path(__file__).with_name(name).read_text()
    return base.write_config(agent, name, f"const agent = {json.dumps(values)}\n{source}")


def settings(
    script: str, before_tool: str, write_tools: str, shell_tools: str, reported: Iterable[str]
) -> dict[str, list[dict[str, Any]]]:
    """Hooks in the form that Claude Code, Codex and Gemini CLI share. `script` is shell text."""
    # Only status 2 blocks a write, so every failure becomes 2. The others block nothing:
    # on a full disk, the agent needs its shell to make room.
    write = {"matcher": write_tools, **entry(f"{script} write || exit 2")}
    report = entry(f"{script} report || exit 0")
    shell = {"matcher": shell_tools, **entry(f"{script} checkpoint || exit 0")}
    return {before_tool: [write, shell], **{event: [report] for event in reported}}


def entry(command: str) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": command}]}
