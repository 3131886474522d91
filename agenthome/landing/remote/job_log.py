"""The part of a CI job's log where it failed, for GitHub, Gitea and Forgejo Actions."""

import os
import re
from collections.abc import Callable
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
    r"()(?<![\w-])(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{10,}\.eyJ[\w-]+\.[\w-]+)",
    r"""(?i)(authorization\\?["']?: *\\?["']?(?:basic|bearer|token) +)[\w+/=.~-]+""",
    r"""(?i)(authorization\\?["']?: *\\?["']?(?:\w+ )?)[\w+/=.~-]{16,}""",
    r"(?i)((?:secret|token|password|[?&]sig|signature|api_?key)[\w-]{0,20}=)"
    r"(?=[\w%+/-]{0,64}\d)[\w%+/=-]{12,}",
    r"(://[^/\s:@]*:)[^/\s]+(?=@)",
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)"
    r"(?:(?s:(?!-----).){1,10000}(?=-----END)|(?:\s+[\w+/=]{16,})+)",
    r"\A()[\w+/=\n]+(?=-----END [A-Z ]{0,20}PRIVATE KEY)",
)
_GROUP = re.compile(r"(?m)^(?:##\[|::)(end)?group(?:\]|::)")
_BOUNDARY = re.compile(r"⭐ Run |\s*✅ +Success - ")
_ACTION = re.compile(r"Run (\./\S*|[\w.-]+/[^\s@]+@\S+)")
_CLEANUP = re.compile(
    r"Post job cleanup\.|(⭐ )?Run Post |Print service container logs|Stop and remove container"
    r"|Cleaning up orphan processes"
)
# What the runner says of a step that failed. Any step can print other errors, and still pass.
_VERDICT = re.compile(
    r"##\[error\](Process completed with exit|The operation was canceled|The action .*timed out"
    r"|The runner has received a shutdown)|\s*(❌ +)?Failure - (Main|Pre|Post) |exitcode '\d+': "
)
_ERROR = re.compile(r"##\[error\]|::error[ :]")
# Older Gitea runners trace their own work, with the values of variables.
_NOISE = re.compile(
    r"##\[(debug|add-mask)\]|::(debug|add-mask|add-matcher|remove-matcher)\b|\s*🐳 "
    r"|(evaluating )?expression '|(ENV|setupEnv) =+> |Writing entry to tarball |Extracting content "
    r"|\tat org\.gradle\."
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
    failed = _failed(_steps(_cleaned(log, mask)))
    failed = failed[:1] + failed[1:][-2:]
    shown: dict[int, str] = {}
    room = limit + 2
    # The shortest goes first, so that the others get the room that it does not need.
    for index, step in sorted(enumerate(failed), key=lambda item: sum(map(len, item[1].lines))):
        shown[index] = _shown(step, room // (len(failed) - len(shown)) - 2)
        room -= len(shown[index]) + 2
    return "\n\n".join(shown[index] for index in sorted(shown))[:limit]


def _cleaned(log: str, mask: Callable[[str], str]) -> str:
    """Secrets are masked in the whole text, since they can span lines."""
    if not _TIMESTAMP.match(log) and _TIMESTAMP.search(log):
        log = log.partition("\n")[2]  # The rest of a line can start with the rest of a secret.
    text = uncoloured(_TIMESTAMP.sub("", log)).replace("\ufeff", "").replace("\r\n", "\n")
    text = without_credentials(mask(text))
    first = _GROUP.search(text, 0, 20_000)
    if first and first[1]:
        text = text[first.start() :]  # It starts in a group, which can be a step's `env:` block.
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, r"\1***", text)
    return "\n".join(line.rstrip().rpartition("\r")[2] for line in text.split("\n"))


def _steps(text: str) -> list[_Step]:
    steps = [_Step()]
    title: int | None = None  # Where the open group starts, if it may be a step's header.
    is_gitea = in_settings = False
    for line in text.split("\n"):
        step, group = steps[-1], _GROUP.match(line)
        # GitHub does not indent a value's later lines. Gitea does, but ends the group late.
        is_output = is_gitea and not line.startswith((" ", "env:"))
        if in_settings and not group and not is_output:
            continue
        is_script, in_settings = line.startswith("shell: "), False
        # What follows the title tells a header from a group that a script has named "Run tests".
        if title is not None and (is_script or _follows_action(step.lines, title, line)):
            name, *script = step.lines[title:]
            del step.lines[title:]
            if script[:1] == [name.removeprefix("Run ")]:
                del script[0]
            steps.append(_Step("\n".join([name, *script]), is_script, step.is_cleanup))
            title, in_settings = None, not group
            continue
        if group:
            line, is_gitea = line[group.end() :], line.startswith("::")
            title = len(step.lines) if line.startswith("Run ") else None
        elif _CLEANUP.match(line) or _BOUNDARY.match(line):
            step, title = _Step(is_cleanup=step.is_cleanup or bool(_CLEANUP.match(line))), None
            steps.append(step)
        if not _NOISE.match(line) and (line or (not group and any(step.lines[-1:]))):
            step.lines.append(cut(line, _MAX_LINE))
    return steps


def _follows_action(lines: list[str], title: int, line: str) -> bool:
    """Whether this line comes right after the title of a `uses:` step."""
    if title != len(lines) - 1:
        return False
    return line in ("with:", "env:") or bool(_GROUP.match(line) and _ACTION.fullmatch(lines[title]))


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
    """If it is too long, half of the room is for the lines around the causes, half for the end."""
    head = [cut(step.command, max(1, limit // 6))] if step.command else []
    lines = step.lines
    whole = "\n".join(head + lines).strip("\n")
    if len(whole) <= limit:
        return whole
    failures = Failures(Path(os.devnull))
    # Long lines, and long runs of spaces or colons, make its patterns backtrack.
    failures.add(re.sub("( {7}) +|(::):+", r"\1\2", "".join(f"{line[:200]}\n" for line in lines)))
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
        before = keep(range(cause - 1, max(-1, cause - 6), -1), share // 4)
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
