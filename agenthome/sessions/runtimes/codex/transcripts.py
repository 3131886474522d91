"""The usage in Codex's transcripts. Its stream has only a turn's total, without subagents."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenthome.project.task import Usage
from agenthome.results.agents import Command
from agenthome.sessions.runtimes.base import Counted, Transcripts
from agenthome.sessions.runtimes.codex import user_files

_HEAD_BYTES = 1024


def _find(command: Command, conversation: str) -> Iterator[Path]:
    """A subagent has a file of its own. Ids sort by time, so its id comes after its parent's."""
    for day in sorted(user_files.folder(command.env).glob("sessions/*/*/*"), reverse=True):
        by_id = {path.stem[-len(conversation) :]: path for path in day.glob("rollout-*.jsonl")}
        later = (path for thread, path in by_id.items() if thread > conversation)
        yield from (path for path in later if path.is_file() and _is_part_of(conversation, path))
        if conversation in by_id:
            yield by_id[conversation]
            return


def _is_part_of(conversation: str, path: Path) -> bool:
    with path.open("rb") as file:
        return f'"session_id":"{conversation}"'.encode() in file.read(_HEAD_BYTES)


def _read(entry: dict[str, Any]) -> Counted | None:
    if entry["type"] != "token_usage_record":
        return None
    answer, usage = entry["payload"]["response_id"], entry["payload"]["usage"]
    return Counted(Usage(usage["input_tokens"] + usage["output_tokens"]), answer)


TRANSCRIPTS = Transcripts(_find, _read)
