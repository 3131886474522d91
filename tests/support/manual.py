"""Runs the commands on a page of the manual, so that the page and its test cannot drift apart.

A command is a line of an `sh` block, a `$` line of a `console` block, or text in backticks that
starts with one of PROGRAMS and a space. To name a command without showing it, write `land`.

    with reading("docs/guides/review.md", repo) as page:  # Fails if a command is left unrun.
        page.follow(until="agenthome land")               # Run those that come before this one.
        page.run("agenthome trust", keys={"[y/N]": "y\\n"})
        page.follow()                                     # Run the rest.

Each command gets a new shell with the test's environment. Only `cd` carries over.
"""

import os
import re
import select
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from helpers import ROOT, process

PROGRAMS = "agenthome|git|gh|tmux|ssh|ssh-copy-id|podman|docker|kubectl|pip|pipx|python3"
BLOCK = re.compile(r"^( *)```(?P<language>\w*)\n(?P<body>.*?)^\1```$", re.M | re.S)
BLOCK_OR_SPAN = re.compile(rf"{BLOCK.pattern}|`(?P<span>[^`]+)`", re.M | re.S)
LINE = r"(?:.*\\\n)*.*"  # With the lines that continue it.
FAILURE = re.compile(r'^error:|^fatal:|"ok": false', re.M)
TIMEOUT = 300
# This makes stdin the controlling terminal, which tmux and password prompts need.
LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


@dataclass
class Command:
    text: str
    shown: str | None = None  # Its output, which only a `console` block gives.
    has_run: bool = False


def text_of(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    found = BLOCK.finditer(text_of(name))
    return [textwrap.dedent(block["body"]) for block in found if block["language"] == language]


def commands_in(text):
    for found in BLOCK_OR_SPAN.finditer(text):
        body = textwrap.dedent(found["body"] or "")
        if found["language"] == "sh":
            yield from (Command(line) for line in re.findall(rf"^(?=[^#\s]){LINE}", body, re.M))
        elif found["language"] == "console":
            for line, shown in re.findall(rf"^\$ ({LINE})\n((?:(?!\$ ).*\n)*)", body, re.M):
                yield Command(line, shown)
        elif re.match(rf"({PROGRAMS})\s", found["span"] or ""):
            yield Command(" ".join(found["span"].split()))


def matches(shown, output):
    """Whether this is the output that a page shows, in which … stands for any text."""
    return bool(re.fullmatch(re.escape(shown).replace("…", ".*"), output, re.S))


class Page:
    def __init__(self, name, cwd, replace=None):
        """`replace` maps text in commands, such as a URL or a commit's id, to the test's own."""
        self.cwd = Path(cwd)
        self.replace = dict(replace or {})
        self.commands = list(commands_in(text_of(name)))

    def unrun(self):
        return [command.text for command in self.commands if not command.has_run]

    def take(self, start):
        """The next unrun command that starts so, or else the last that does. It counts as run."""
        found = [command for command in self.commands if command.text.startswith(start)]
        assert found, f"the page has no command that starts with: {start}"
        command = next((command for command in found if not command.has_run), found[-1])
        command.has_run = True
        return command

    def follow(self, until=None):
        """Run the unrun commands in order, and stop before the first that starts with `until`."""
        for text in self.unrun():
            if until and text.startswith(until):
                return
            self.run(text)
        assert not until, f"no command is left that starts with: {until}"

    def run(self, start, keys=None, fails=None):
        """Run a command, compare its output with the page, and return that output.

        It must succeed, unless the page shows an error or `fails` is true. With `keys` it runs on
        a terminal: as each key of that dict appears there, its value is typed.
        """
        command = self.take(start)
        text = command.text
        for old, new in self.replace.items():
            text = text.replace(old, str(new))
        with tempfile.NamedTemporaryFile("r") as folder:
            argv = ["sh", "-c", f"trap 'pwd > {folder.name}' EXIT\n{text}"]
            if keys is None:
                status, output = _unattended(argv, self.cwd)
            else:
                status, output = _on_terminal(argv, self.cwd, keys)
            self.cwd = Path(folder.read().rstrip("\n") or self.cwd)
        if fails is None:
            fails = bool(FAILURE.search(command.shown or ""))
        assert (status != 0) == fails, f"$ {text}\n{output}\nIt exited with {status}."
        if command.shown is not None:
            assert matches(command.shown, output), f"$ {text}\n{output}\nShown:\n{command.shown}"
        return output


@contextmanager
def reading(name, cwd, replace=None):
    page = Page(name, cwd, replace)
    yield page
    assert page.unrun() == [], f"{name} shows commands that were not run"


def _unattended(argv, cwd):
    with tempfile.TemporaryFile("w+") as output:  # A pipe would wait for background processes.
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        status = subprocess.run(argv, cwd=cwd, timeout=TIMEOUT, **streams).returncode
        output.seek(0)
        return status, output.read()


def _on_terminal(argv, cwd, keys):
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "200", "LINES": "50"}
    to_type, output, answered = list(keys.items()), b"", 0
    with (
        open(ours, "r+b", buffering=0) as terminal,
        process(sys.executable, "-c", LOGIN, *argv, cwd=cwd, env=env, stdin=theirs) as child,
    ):
        os.close(theirs)
        deadline = time.monotonic() + TIMEOUT
        with suppress(OSError):  # On Linux, that is how a terminal ends.
            while select.select([terminal], [], [], TIMEOUT)[0] and (data := terminal.read(4096)):
                output += data
                assert time.monotonic() < deadline, output  # A clock on the screen never ends.
                if to_type and to_type[0][0].encode() in output[answered:]:
                    for key in to_type.pop(0)[1]:
                        time.sleep(0.02)  # tmux takes faster keys for pasted text.
                        terminal.write(key.encode())
                    answered = len(output)
        assert not to_type, f"{to_type[0][0]} never appeared in: {output}"
        return child.wait(10), _as_seen(output.decode(errors="replace"))


def _as_seen(output):
    """A terminal's output without its colours, and without what was written over."""
    plain = re.sub(r"\x1b\[[\d;?]*[B-Za-z]", "", output).replace("\r\n", "\n")
    return re.sub(r".*\r", "", re.sub(r"\n\r?\x1b\[1A", "\r", plain))  # 1A goes up a line.
