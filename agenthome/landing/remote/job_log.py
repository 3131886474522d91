"""The part of a CI job's log where it failed, for GitHub, Gitea and Forgejo Actions."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.sessions.process.failures import Failures
from agenthome.util.text import count, cut, uncoloured

_MAX_LINE = 400
_TIMESTAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]{8,18}Z ?")
# The first group of each pattern is kept. A key's end, or its start, can be missing.
_CREDENTIALS = (
    r"()(?:gh[pousr]_[A-Za-z0-9]{30}|github_pat_\w{30}|glpat-[\w-]{20}|npm_[A-Za-z0-9]{36})[\w-]*",
    r"()(?:xox[abprs]-\d|sk-ant-|sk-proj-|[sr]k_live_|pypi-AgE)[\w-]{20,}",
    r"()\b(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|(?<!-)eyJ[\w-]{10,}+\.eyJ[\w-]++\.[\w-]+)",
    r"""(?i)(authorization\\?["']?: *\\?["']?(?:(?:basic|bearer|token) +)?+)[\w+/=.~-]{8,}""",
    r"(://[^/\s:@]*+:)[^/\s]+(?=@)",
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)"
    r"(?:(?s:(?!-----).){1,10000}+(?=-----END)|(?:\s++[\w+/=]{16,})+)",
    r"\A()(?:[\w+/=]++\n)++(?=-----END [A-Z ]{0,20}PRIVATE KEY)",
)
# The lookahead tells a step's header from a group that a script has named "Run tests".
_HEADER = re.compile(
    r"""(?mx) ^(?:\#\#\[group\]|::group::) (Run\ .*+ (?:\n(?!\#\#\[|::|shell:\ |with:$|env:$).*+)*+)
    (?:\n(?:shell:\ |with:$|env:$).*+ (?:\n(?!\#\#\[(?:end)?group|::(?:end)?group).*+)*+)"""
)
_BOUNDARY = re.compile(r"⭐ Run |\s*✅ +Success - |##\[group\]Run \S+@\S+$")
_CLEANUP = re.compile(
    r"Post job cleanup\.|(⭐ )?Run Post |Print service container logs|Stop and remove container"
)
# What the runner says of a step that failed. Any step can print other errors, and still pass.
_VERDICT = re.compile(
    r"##\[error\](Process completed with exit|The operation was canceled|The action .*timed out"
    r"|The runner has received a shutdown)|\s*(❌ +)?Failure - (Main|Pre|Post) |exitcode '\d+': fail"
)
_ERROR = re.compile(r"##\[error\]|::error[ :]")
_GROUP = re.compile(r"^(##\[group\]|::group::)")
# Older Gitea runners trace their own work, with the values of variables.
_NOISE = re.compile(
    r"##\[(endgroup|debug)\]|::(endgroup|debug|add-mask|add-matcher|remove-matcher)\b|\s*🐳 "
    r"|(evaluating )?expression '|(ENV|setupEnv) =+> |Writing entry to tarball |Extracting content "
)


@dataclass
class _Step:
    command: str = ""
    is_script: bool = False
    is_cleanup: bool = False
    lines: list[str] = field(default_factory=list)


def excerpt(log: str, limit: int, mask: Callable[[str], str]) -> str:
    """The command and the output of the steps that failed, in at most `limit` characters.

    GitHub's log does not say which steps had `continue-on-error` or `if: always()`. So if several
    failed, the first and the last two are shown. `log` can start anywhere, even in a line.
    """
    failed = _failed(list(_steps(_cleaned(log, mask))))
    failed = failed[:1] + failed[1:][-2:]
    shown, room = {}, limit + 2
    # The shortest goes first, so that the others get the room that it does not need.
    for index, step in sorted(enumerate(failed), key=lambda item: sum(map(len, item[1].lines))):
        shown[index] = _shown(step, room // (len(failed) - len(shown)) - 2)
        room -= len(shown[index]) + 2
    return "\n\n".join(shown[index] for index in sorted(shown))[:limit]


def _cleaned(log: str, mask: Callable[[str], str]) -> str:
    if not _TIMESTAMP.match(log) and _TIMESTAMP.search(log):
        log = log.partition("\n")[2]  # The rest of a line can start with the rest of a secret.
    text = uncoloured(_TIMESTAMP.sub("", log)).replace("\ufeff", "").replace("\r\n", "\n")
    text = without_credentials(mask(text))
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, r"\1***", text)
    return "\n".join(line.rstrip().rpartition("\r")[2] for line in text.split("\n"))


def _steps(text: str) -> Iterator[_Step]:
    step, start = _Step(), 0
    for header in [*_HEADER.finditer(text), None]:
        for line in text[start : header.start() if header else None].split("\n"):
            if _CLEANUP.match(line) or _BOUNDARY.match(line):
                yield step
                step = _Step(is_cleanup=step.is_cleanup or bool(_CLEANUP.match(line)))
            if not _NOISE.match(line) and (line or any(step.lines[-1:])):
                step.lines.append(cut(_GROUP.sub("", line), _MAX_LINE))
        yield step
        if header:
            title, *script = header[1].split("\n")
            # The title repeats the first line of the script.
            command = "\n".join([title, *script[script[:1] == [title[4:]] :]])
            is_script = text.startswith("\nshell: ", header.end(1))
            step, start = _Step(command, is_script, step.is_cleanup), header.end()


def _failed(steps: list[_Step]) -> list[_Step]:
    """Each is cut after its last error. Without any, the job's own last step stands in."""
    failed = []
    for step in steps:
        ends = [n for n, line in enumerate(step.lines) if _VERDICT.match(line)]
        if not ends and not step.is_script:  # An action fails with no more than its own error.
            ends = [n for n, line in enumerate(step.lines) if _ERROR.match(line)]
        if ends and "Failed but continue next step" not in step.lines:
            del step.lines[ends[-1] + 1 :]
            failed.append(step)
    last = [step for step in steps if not step.is_cleanup and (step.command or step.lines)][-1:]
    return [step for step in failed if not step.is_cleanup] or failed or last or steps[-1:]


def _shown(step: _Step, limit: int) -> str:
    head = [cut(step.command, max(1, limit // 6))] if step.command else []
    lines = step.lines
    whole = "\n".join(head + lines).strip("\n")
    if len(whole) <= limit:
        return whole
    failures = Failures(Path(os.devnull))
    failures.add("\n".join(lines) + "\n")
    if failures.names:
        head.append(cut(f"[Failing tests: {', '.join(failures.names)}]", max(1, limit // 6)))
    causes = _causes(lines, failures)
    room = limit - len("\n".join(head)) - 30 * (len(causes) + 1)  # A gap's mark takes up to 30.
    kept: set[int] = set()

    def keep(numbers: range, most: int) -> int:
        """Adds these lines until one does not fit. Returns the room that they took."""
        used = 0
        for number in numbers:
            size = 0 if number in kept else len(lines[number]) + 1
            if used + size > most:
                break
            kept.add(number)
            used += size
        return used

    share = room // 2 // max(1, len(causes))
    for cause in causes:
        before = keep(range(cause - 1, max(-1, cause - 6), -1), share // 3)
        room -= before + keep(range(cause, min(len(lines), cause + 25)), share - before)
    keep(range(len(lines) - 1, -1, -1), room)
    previous = -1
    for number in sorted(kept):
        if number > previous + 1:
            head.append(f"[… {count(number - previous - 1, 'line')} left out]")
        head.append(lines[number])
        previous = number
    return "\n".join(head).strip("\n")


def _causes(lines: list[str], failures: Failures) -> list[int]:
    """Where the first failing test is named, and where the error is."""
    error = failures.error_line(()).removesuffix("…")
    named = (
        n
        for n, line in enumerate(lines)
        if re.search("FAIL|[Ff]ail|not ok|[●✖]", line) and any(t in line for t in failures.names)
    )
    marked = (n for n, line in enumerate(lines) if _ERROR.match(line) and not _VERDICT.match(line))
    found = (n for n, line in enumerate(lines) if error and error in " ".join(line.split()))
    firsts = next(named, None), next(marked, next(found, None))
    return [number for number in firsts if number is not None]
