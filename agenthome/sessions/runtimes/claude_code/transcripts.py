"""The usage in Claude Code's transcripts.

Its stream leaves out a subagent's last answer, and gives an answer's usage before the output is
counted. When it is stopped, it prints no result, but still writes its totals in the transcript.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenthome.project.task import Usage
from agenthome.results.agents import Command
from agenthome.sessions.runtimes.base import Counted, Transcripts
from agenthome.sessions.runtimes.claude_code import events, prices, user_files

_COUNTS = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)


def _find(command: Command, conversation: str) -> Iterator[Path]:
    for main in user_files.folder(command.env).glob(f"projects/*/{conversation}.jsonl"):
        yield from main.with_suffix("").glob("subagents/**/*.jsonl")
        yield main


def _read(entry: dict[str, Any]) -> Counted | None:
    if entry["type"] == "cost-state":
        return Counted(Usage(events.tokens_in(entry["modelUsage"]), entry["totalCostUSD"]))
    if entry["type"] != "assistant":
        return None
    message, usage = entry["message"], entry["message"]["usage"]
    tokens = sum(usage.get(key) or 0 for key in _COUNTS)
    return Counted(Usage(tokens, prices.estimate(message["model"], usage)), message["id"])


TRANSCRIPTS = Transcripts(_find, _read)
