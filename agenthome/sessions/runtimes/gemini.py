"""Gemini CLI."""

import json
import os
import re
import shlex
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenthome.project.agent import Agent
from agenthome.project.config import load
from agenthome.project.task import Usage
from agenthome.results import Activity
from agenthome.results.agents import Command
from agenthome.sessions.runtimes import allowed, base, hooks, provider_errors
from agenthome.sessions.runtimes.base import Adapter, Launch, Observation, RunEvent, Runtime, option
from agenthome.sessions.runtimes.report_hook import describe_call
from agenthome.util import files

_TRUST_VARIABLE = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
_REPORTED = ("BeforeAgent", "Notification", "AfterAgent")
_TITLE_SIGNS: dict[str, Activity] = {"✋": "waiting", "✦": "working", "⏲": "working", "◇": "idle"}
# A prompt that comes before the earlier ones are on the screen is sent without them, and forgotten.
# Until then, only the input box starts like a prompt, and the screen has not filled and scrolled.
_NO_EARLIER_PROMPT = r"\A(?!(?:.*?^\W{0,3}[>*] ){2})"
_NOT_SCROLLED = r".*(?:Gemini CLI v|\n{6}\Z)"
_RESUMING = rf"(?ms)Resuming session\.\.\.|{_NO_EARLIER_PROMPT}{_NOT_SCROLLED}"
# At each start, Gemini CLI records a description of the folder as if the user had written it.
_PROMPT_ENTRY = r',"type":"user"(?!,"content":\[\{"text":"<session_context>)'

# The extension is also loaded when a person runs Gemini CLI, and must do nothing then.
_EXTENSION_SCRIPT = f"""\
[ -x "$AGENTHOME_HOME/{hooks.SCRIPT}" ] || exit 0
exec "$AGENTHOME_HOME/{hooks.SCRIPT}" "$1"
"""


def _configure(agent: Agent, launch: Launch) -> Launch:
    if not (_user_folder(launch) / "extensions/agenthome").exists():
        _offer_extension(agent)
    args = ["--include-directories", str(agent.home)]  # This also loads the home's GEMINI.md.
    ours = base.write_config(agent, "gemini-policy.toml", _policy(agent, launch))
    for policy in (str(ours), *_other_policies(launch)):
        args += ["--policy", policy]
    args += option("--model", launch.model)
    conversation = launch.conversation or str(uuid.uuid4())
    args += ["--resume" if launch.is_resumed else "--session-id", conversation]
    if launch.mode.headless:
        args += ["--output-format", "stream-json"]
    args += option("--prompt" if launch.mode.headless else "--prompt-interactive", launch.prompt)
    return launch.replace(conversation=conversation).adding(args, _trusting_home(agent, launch))


def _user_folder(launch: Launch) -> Path:
    return Path(launch.command.env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _offer_extension(agent: Agent) -> None:
    """Write our hooks for the user to install. No flag gives Gemini CLI hooks for one run."""
    script = 'sh "${extensionPath}/hook.sh"'
    tools = ("write_file|replace", "run_shell_command")
    registered = {"hooks": hooks.settings(script, "BeforeTool", *tools, _REPORTED)}
    manifest = {"name": "agenthome", "version": "1.0.0"}
    base.write_config(agent, "gemini-extension/gemini-extension.json", json.dumps(manifest))
    base.write_config(agent, "gemini-extension/hooks/hooks.json", json.dumps(registered, indent=1))
    folder = base.write_config(agent, "gemini-extension/hook.sh", _EXTENSION_SCRIPT).parent
    agent.note(
        "Gemini CLI runs without the write hook until you install it, once for all agents: "
        f"run `gemini extensions install {shlex.quote(str(folder))}`, and restart the agent"
    )


def _other_policies(launch: Launch) -> Iterator[str]:
    """The user's and the project's policies, which `--policy` would replace."""
    yield str(_user_folder(launch) / "policies")
    for folder in (_user_folder(launch), launch.command.cwd / ".gemini"):
        path = folder / "settings.json"  # It may have comments, so it cannot be read as JSON.
        text = load.read_text(path) if path.exists() else ""
        for listed in re.findall(r'"policyPaths"\s*:\s*\[([^]]*)', text):
            yield from map(json.loads, re.findall(r'"(?:\\.|[^"\\])*"', listed))


def _policy(agent: Agent, launch: Launch) -> str:
    """Our rules. They have the lowest priorities, so that the user's own rules win."""
    rules, shell = [_rule(["write_file", "replace"], "allow", 0)], "run_shell_command"
    if launch.confined_by:
        rules.append(_rule(shell, "allow", 0, allowRedirection=True))
    else:
        ours = allowed.for_agent(agent)
        allow = [*map(_command_regex, ours.commands), *(f'{_literal(c)}"' for c in ours.checks)]
        rules += [_rule(shell, "allow", 0, commandRegex=regex) for regex in dict.fromkeys(allow)]
    rules += [_rule(shell, "ask_user", 1, commandRegex=_command_regex(c)) for c in allowed.ASK]
    return "".join(rules)


def _rule(tools: str | list[str], decision: str, priority: int, **more: object) -> str:
    keys = {"toolName": tools, "decision": decision, "priority": priority, **more}
    return "[[rule]]\n" + "".join(f"{key} = {base.toml(value)}\n" for key, value in keys.items())


def _command_regex(pattern: str) -> str:
    regex = ".*".join(map(_literal, pattern.removesuffix(" *").split("*")))
    return regex + ('[ "]' if pattern.endswith(" *") else '"')


def _literal(text: str) -> str:
    """Gemini CLI matches a rule against the command as JSON, from just after the opening quote."""
    return re.sub(r"([][\\.*+?(){}|^$])", r"\\\1", json.dumps(text, ensure_ascii=False)[1:-1])


def _trusting_home(agent: Agent, launch: Launch) -> dict[str, str]:
    """Variables that make Gemini CLI trust the home, if the user has had it trust the checkout."""
    given = launch.command.env.get(_TRUST_VARIABLE)
    entries = base.read_config(Path(given or _user_folder(launch) / "trustedFolders.json"))
    if not _is_trusted(entries, agent.context.root):
        return {}
    text = json.dumps({**entries, str(agent.home): "TRUST_FOLDER"})
    return {_TRUST_VARIABLE: str(base.write_config(agent, "gemini-trusted-folders.json", text))}


def _is_trusted(entries: dict[str, Any], folder: Path) -> bool:
    """Whether the user has told Gemini CLI to trust a folder. The deepest entry decides."""
    for name in sorted(entries, key=len, reverse=True):
        covered = Path(name).parent if entries[name] == "TRUST_PARENT" else Path(name)
        if folder.is_relative_to(covered):
            return entries[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _observe(agent: Agent, launch: Launch, title: str, screen: str) -> Observation | None:
    activity = _TITLE_SIGNS.get(title[:1])
    if activity is None or activity == "working":
        return Observation(activity) if activity else None
    # The title also says "Ready" behind a dialog, such as the one about trusting a folder.
    if re.search(r"(?m)^ *│ +● +\d\. ", screen):
        activity = "waiting"
    pattern = f"tmp/*/chats/session-*-{str(launch.conversation)[:8]}.jsonl"
    ends = map(base.end_of_transcript, _user_folder(launch).glob(pattern))
    times = (base.time_of_last(_PROMPT_ENTRY, end) for end in ends)
    return Observation(activity, last_prompt=max(times, default=0))


def _read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "init":
        yield RunEvent(conversation=event["session_id"])
    elif event["type"] == "message" and event["role"] == "assistant":
        yield RunEvent(event["content"])
    elif event["type"] == "tool_use":
        described = describe_call(event["tool_name"], event["parameters"])
        yield RunEvent(f"> {described}", call=event["tool_id"])
    elif event["type"] == "tool_result" and event["status"] == "error":
        if event["error"]["type"] in ("policy_violation", "tool_not_registered"):
            yield RunEvent(denied=event["tool_id"].partition("__")[0])
    elif event["type"] == "tool_result":
        yield RunEvent(call=event["tool_id"], output=event.get("output"))
    elif event["type"] == "result":
        if message := event.get("error", {}).get("message"):
            yield RunEvent(error=message, outage=provider_errors.from_error(message))
        yield RunEvent(usage=Usage(event["stats"]["total_tokens"]))


def _find_transcripts(command: Command, conversation: str) -> Iterator[Path]:
    folder = Path(command.env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    yield from folder.glob(f"tmp/*/chats/{conversation}/*.jsonl")
    yield from folder.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")


def _read_entry(entry: dict[str, Any]) -> base.Counted | None:
    tokens = entry.get("tokens")
    return base.Counted(Usage(tokens["total"]), entry["id"]) if tokens else None


def _vertex_variables(root: Path) -> Iterator[str]:
    folder = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    is_chosen = b'"vertex-ai"' in (files.read(folder / "settings.json") or b"")
    if is_chosen or base.is_on(os.environ, "GOOGLE_GENAI_USE_VERTEXAI"):
        yield from (f"{start}*" for start in (*base.GOOGLE_CLOUD, "GOOGLE_VERTEX_"))


RUNTIME = Runtime(
    ("gemini",),
    prompt=("-i", "{prompt}"),
    env=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"),
    account_env=_vertex_variables,
    state=("~/.gemini/",),
    adapter=Adapter(
        _configure,
        _read_event,
        "│? *[>*]",
        _observe,
        resuming=_RESUMING,
        transcripts=base.Transcripts(_find_transcripts, _read_entry),
        # 41 is its own. For an API's error it exits with the HTTP status, of which a byte is left.
        outage_statuses={
            41: "login",
            401 % 256: "login",
            403 % 256: "login",
            402 % 256: "credit",
            429 % 256: "down",
            500 % 256: "down",
            503 % 256: "down",
        },
    ),
)
