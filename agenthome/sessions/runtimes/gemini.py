"""Gemini CLI."""

import json
import re
import shlex
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import InputError
from agenthome.project.config import load
from agenthome.project.task import Usage
from agenthome.results.agents import Activity
from agenthome.sessions.runtimes import hooks, transcript
from agenthome.sessions.runtimes.allowed import Allowed
from agenthome.sessions.runtimes.definition import (
    Adapter,
    Launch,
    Observation,
    Output,
    Runtime,
    Start,
    Window,
    option,
)
from agenthome.sessions.runtimes.report_hook import describe_call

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


def _launch(start: Start) -> Launch:
    policy, conversation = (
        start.folder / "gemini-policy.toml",
        start.conversation or str(uuid.uuid4()),
    )
    args = [
        *("--include-directories", str(start.home)),  # This also loads the home's GEMINI.md.
        *(word for path in (policy, *_other_policies(start)) for word in ("--policy", str(path))),
        *("--resume" if start.conversation else "--session-id", conversation),
        *(("--output-format", "stream-json") if start.headless else ()),
        *option("--prompt" if start.headless else "--prompt-interactive", start.prompt),
    ]
    extension, env = _extension(start), {}
    files = {policy: _policy(start.allowed), **extension.files}
    # Gemini CLI trusts by path, so it would ask again about each home outside the checkout.
    if _is_trusted(trusted := _trusted_folders(start), start.root):
        path = start.folder / "gemini-trusted-folders.json"
        files[path] = json.dumps({**trusted, str(start.home): "TRUST_FOLDER"})
        env[_TRUST_VARIABLE] = str(path)
    return Launch(args, env, files, extension.notes, conversation)


def _user_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _extension(start: Start) -> Launch:
    """Our hooks, for the user to install. No flag gives Gemini CLI hooks for one run."""
    if (_user_folder(start.env) / "extensions/agenthome").exists():
        return Launch([])
    folder = start.folder / "gemini-extension"
    script = 'sh "${extensionPath}/hook.sh"'
    registered = hooks.settings(script, "BeforeTool", "write_file|replace", _REPORTED)
    files = {
        folder / "gemini-extension.json": json.dumps({"name": "agenthome", "version": "1.0.0"}),
        folder / "hooks/hooks.json": json.dumps({"hooks": registered}, indent=1),
        folder / "hook.sh": _EXTENSION_SCRIPT,
    }
    note = (
        "Gemini CLI runs without the write hook until you install it, once for all agents: "
        f"run `gemini extensions install {shlex.quote(str(folder))}`, and restart the agent"
    )
    return Launch([], files=files, notes=(note,))


def _other_policies(start: Start) -> Iterator[str]:
    """`--policy` replaces the user's and the project's policies, so they are named again."""
    yield str(_user_folder(start.env) / "policies")
    for path in (_user_folder(start.env) / "settings.json", start.cwd / ".gemini/settings.json"):
        # These files may have comments, so they cannot be read as JSON.
        text = load.read_text(path) if path.exists() else ""
        for listed in re.findall(r'"policyPaths"\s*:\s*\[([^]]*)', text):
            yield from map(json.loads, re.findall(r'"(?:\\.|[^"\\])*"', listed))


def _policy(allowed: Allowed) -> str:
    """These have the lowest priorities, so that the user's own rules win."""
    rules: list[dict[str, object]] = [
        {"toolName": ["write_file", "replace"], "decision": "allow", "priority": 0}
    ]
    allow = [*map(_command_regex, allowed.commands), *(f'{_literal(c)}"' for c in allowed.checks)]
    ask = map(_command_regex, allowed.ask)
    for priority, decision, regexes in ((0, "allow", dict.fromkeys(allow)), (1, "ask_user", ask)):
        shared = {"toolName": "run_shell_command", "decision": decision, "priority": priority}
        rules += [{**shared, "commandRegex": regex} for regex in regexes]
    return "".join(
        "[[rule]]\n"
        + "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in rule.items())
        for rule in rules
    )


def _command_regex(pattern: str) -> str:
    regex = ".*".join(map(_literal, pattern.removesuffix(" *").split("*")))
    return regex + ('[ "]' if pattern.endswith(" *") else '"')


def _literal(text: str) -> str:
    """Gemini CLI matches a rule against the command as JSON, from just after the opening quote."""
    return re.sub(r"([][\\.*+?(){}|^$])", r"\\\1", json.dumps(text, ensure_ascii=False)[1:-1])


def _trusted_folders(start: Start) -> dict[str, Any]:
    default = _user_folder(start.env) / "trustedFolders.json"
    with suppress(InputError):
        return dict(load.read(Path(start.env.get(_TRUST_VARIABLE) or default)))
    return {}


def _is_trusted(entries: dict[str, Any], folder: Path) -> bool:
    """Whether the user has told Gemini CLI to trust a folder. The deepest entry decides."""
    for name in sorted(entries, key=len, reverse=True):
        covered = Path(name).parent if entries[name] == "TRUST_PARENT" else Path(name)
        if folder.is_relative_to(covered):
            return entries[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _observe(window: Window) -> Observation | None:
    activity = _TITLE_SIGNS.get(window.title[:1])
    if activity != "idle":
        return Observation(activity) if activity else None
    # The title also says "Ready" behind a dialog, such as the one about trusting a folder.
    if re.search(r"(?m)^ *│ +● +\d\. ", window.screen):
        return Observation("waiting")
    pattern = f"tmp/*/chats/session-*-{str(window.conversation)[:8]}.jsonl"
    ends = map(transcript.read_end, _user_folder(window.env).glob(pattern))
    times = (transcript.time_of_last(_PROMPT_ENTRY, end) for end in ends)
    return Observation(activity, last_prompt=max(times, default=0))


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    if event["type"] == "init":
        yield Output(conversation=event["session_id"])
    elif event["type"] == "message" and event["role"] == "assistant":
        yield Output(event["content"])
    elif event["type"] == "tool_use":
        yield Output(f"> {describe_call(event['tool_name'], event['parameters'])}")
    elif event["type"] == "tool_result" and event["status"] == "error":
        if event["error"]["type"] in ("policy_violation", "tool_not_registered"):
            yield Output(denied=event["tool_id"].partition("__")[0])
    elif event["type"] == "result":
        yield Output(error=event.get("error", {}).get("message"))
        yield Output(usage=Usage(event["stats"]["total_tokens"]))


RUNTIME = Runtime(
    ("gemini",),
    prompt=("-i", "{prompt}"),
    env=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"),
    state=("~/.gemini/",),
    adapter=Adapter(_launch, _read_output, "│? *[>*]", _observe, resuming=_RESUMING),
    starts_in_worktree=True,
)
