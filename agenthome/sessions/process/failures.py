"""Finding in a command's output which tests failed, or else the line that says what went wrong."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agenthome.util.text import cut

MAX_NAMES = 20

_MAX_NAME = _MAX_ERROR = 200
_OVERLAP = 2000
# pnpm and Turborepo put a package's name before each of its lines.
_LINE_START = r"\n(?:\S{1,100}[ :]test\S{0,30}: )?"
_TIME = r"[\d.]+ ?m?s"
_ADDRESS = re.compile("0x[0-9a-f]{12,}")  # An object's, which differs in each run.

# Each row has some text that is quick to look for, and a pattern for whole lines that have it.
_Patterns = tuple[tuple[str, str], ...]

# The groups of a pattern make up the name.
_TESTS: _Patterns = (
    ("FAILED ", r"FAILED (\S+::[^\s\[]+(?:\[.{0,300}?\])?)(?: - .*)?"),  # pytest
    ("ERROR ", r"ERROR (\S+\.py(?:::[^\s\[]+(?:\[.{0,300}?\])?)?)(?: - .*)?"),
    (" FAILED ", r"(\S+\.py::[^\s\[]+(?:\[.{0,300}?\])?) FAILED +\[ *\d+%\]"),
    ("=====\n", r"={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): \S+ \(([\w.]+)\).*"),  # unittest
    ("● ", r"  ● (?!Console\n|Test suite failed to run| )(.*[^:\n])"),  # Jest
    ("● Test suite", rf" ?FAIL +(\S+)(?: \({_TIME}\))?\n+  ● Test suite failed to run"),
    (" FAIL  ", r" FAIL  (?:\|\S+\| )?(\S+ > .+|\S+(?= \[ ))(?: \[ .*)?"),  # Vitest
    (") ", r"  \d+\) (?!Failure:|Error:|Skipped:)(.*\n(?: {7}.*\n){0,9}? {7}.*):"),  # Mocha
    ("not ok ", r" *not ok \d+ (?:- )?(?!.*(?i:# (?:todo|skip)))(.+?)(?: # .*| in \d+ms)?"),  # TAP
    ("✖ ", rf" *✖ (.+) \({_TIME}\)"),  # node:test
    # AVA
    ("✘ [fail]", r" *✘ \[fail\]: (.+?)(?: (?:Error thrown in|Rejected promise returned by) test)?"),
    ("(fail) ", rf"\(fail\) (.+?)(?: \[{_TIME}\])?"),  # Bun
    ("--- FAIL: ", r" *--- FAIL: (\S+) \(.*"),  # Go
    (" ... FAILED", r"test (.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. FAILED"),  # Cargo
    (" --- FAILED", r"(.+?)(?: \(line \d+\))? --- FAILED"),
    (" ... FAILED (", rf"(.+) \.\.\. FAILED \({_TIME}\)"),  # Deno
    ("rspec ", r"rspec '?(\S+?)(?::\d+|\[[\d:]+\])'? # (.+)"),  # RSpec
    ("Failure:\n", r"(?: +\d+\) )?Failure:\n(\S.{0,200}#.+?) \[.*\]:"),  # Minitest
    ("Error:\n", r"(?: +\d+\) )?Error:\n(\S.{0,200}#.+):"),
    (": test", r"(?:Failure|Error): (test.{0,200}?\([\w:]+\))(?::.*)?"),  # test-unit
    # Maven
    (" <<< ", r"(?:\[ERROR\] )?(?!Tests run)(\S.{0,300}?) +(?:-- )?Time elapsed: .* <<< \w+!"),
    (" FAILED\n", r"(\w[^>\n]* > .+) FAILED"),  # Gradle
    ("::test", r"\d+\) ([\w\\]+::test\w*).*"),  # PHPUnit
    (") test ", r" +\d+\) (test .+ \([\w.]+\))"),  # ExUnit
    ("  Failed ", r"  Failed (.+) \[[<\d][\w. ]*s\]"),  # .NET
    (" (Failed)", r"\s+\d+ - (.+) \(Failed\).*"),  # CTest
)
# Of these, the first counts, since a compiler's later errors often follow from it.
_ERRORS_AT_A_PLACE: _Patterns = (
    ("error", r"\S+(?::\d+|\(\d+,\d+\)):?(?: -)? (?:fatal )?error\b.*"),
    ("  error  ", r"(?:\S+\n)? +\d+:\d+ +error  .*"),
    ("--> ", r"(?:error|[A-Z]+\d+ ).*(?=\n *--> )"),
    ("[ERROR] ", r"\[ERROR\] \S+:\[\d+,\d+\] .*"),
    (".go:", r"(?:vet: )?\S+\.go:\d+:\d+: .*"),
    (".py:", r"\S+\.py:\d+:\d+: [A-Z]+\d+.*"),
)
# Of these, the last counts, since a program can go on after it has logged one.
_OTHER_ERRORS: _Patterns = (
    ("Error", r"(?:E +| *)[\w.]*Error(?: \[\w+\])?: .+"),
    ("Exception", r"(?:E +| *)[\w.]*Exception: .+"),
    ("error: ", r"error: .+"),
    ("ERROR: ", r"ERROR: .+"),
    ("FAIL", r"FAIL(?:ED)?:? +\w.*"),
    ("fatal: ", r"fatal: .+"),
    ("panic: ", r"panic: .+"),
    ("[ERROR] Failed", r"\[ERROR\] Failed to .+"),
    ("not found\n", r"\S*sh: .*not found"),
    ("issing script", r"npm \S+ [Mm]issing script.*"),
    ("*** No ", r"g?make\S*: \*\*\* No .*"),
)
# What a wrapper says of any failure, and what a runner says of a pass.
_SAYS_NOTHING = re.compile(
    r"""(?x)\W*$
    | g?make\S*:\ (\*\*\*|Leaving|Entering) | npm\ (ERR!|error|warn|notice) | \W*ELIFECYCLE | >\ \S
    | error\ Command\ failed | info\ Visit | error:\ (script|[Rr]ecipe)\ .*(exited|failed)
    | (ok|PASS|PASSED|OK|Done)\b | --- \ PASS | [✓✔] | .*\b(PASSED|\.\.\.\ ok|[Aa]ll\ .*passed)\b
    | (?!.*\b[1-9]\d*\ (fail|error)).*\b\d+\ pass(ed|ing)\b
    """
)


class Failures:
    """Reads all of the output, in texts of whole lines, and keeps little of it."""

    def __init__(self, folder: Path) -> None:
        """The command's folder is taken out of paths, so that two worktrees give the same names."""
        self._folder = f"{folder}/"
        self._earlier = "\n"
        self._first_at_a_place = self._last_error = ""
        self.names: tuple[str, ...] = ()
        """The first in the order of the alphabet, since tests can run in any order."""

    def add(self, text: str) -> None:
        text = self._earlier + text  # A pattern can span some lines.
        self._earlier = text[text.index("\n", max(0, len(text) - _OVERLAP)) :]
        found = {" ".join(match.groups()) for match in _matches(_TESTS, text)}
        names = {self._tidy(_ADDRESS.sub("0x…", name), _MAX_NAME) for name in found}
        self.names = tuple(sorted(names.union(self.names))[:MAX_NAMES])
        if not self._first_at_a_place:
            first = min(_matches(_ERRORS_AT_A_PLACE, text), key=re.Match.start, default=None)
            self._first_at_a_place = first[0] if first else ""
        for match in sorted(_matches(_OTHER_ERRORS, text), key=re.Match.start, reverse=True):
            if not _SAYS_NOTHING.match(match[0].strip()):
                self._last_error = match[0]
                break

    def error_line(self, tail: Sequence[str]) -> str:
        last = (line for line in reversed(tail) if not _SAYS_NOTHING.match(line.strip()))
        return self._tidy(self._first_at_a_place or self._last_error or next(last, ""), _MAX_ERROR)

    def _tidy(self, text: str, most: int) -> str:
        return cut(" ".join(text.replace(self._folder, "").split()), most)


def _matches(patterns: _Patterns, text: str) -> Iterator[re.Match[str]]:
    for sign, pattern in patterns:
        if sign in text:
            yield from re.finditer(f"{_LINE_START}(?:{pattern})(?=\n)", text)
