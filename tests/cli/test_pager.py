"""`diff` in a terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import cli, git, write

GREEN = "\x1b[32m+new\x1b[m"


@pytest.fixture
def shown(repo, ana, monkeypatch):
    """`shown(config, env)` is what the terminal gets."""
    write(ana.worktree, {"a": "new\n\x1b]0;title\x07\x1b[2J\n", "\x1b[5mname": ""})
    for name in ("PAGER", "GIT_PAGER", "LESS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(config, env, *options):
        for key, value in config.items():
            git(repo, "config", key, value)
        ours, theirs = pty.openpty()
        argv = [sys.executable, "-m", "agenthome", "diff", *options]
        env = {**os.environ, "TERM": "xterm", "PAGER": "cat", **env}
        with subprocess.Popen(argv, cwd=ana.worktree, env=env, stdout=theirs) as child:
            os.close(theirs)
            output = b""
            with suppress(OSError):
                while chunk := os.read(ours, 1 << 16):
                    output += chunk
        os.close(ours)
        assert child.returncode == 0
        return output.decode()

    return run


@pytest.mark.parametrize(
    ("config", "env", "expected"),
    [
        ({}, {"PAGER": "echo $LESS"}, "FRX"),
        ({"core.pager": "echo core $LESS"}, {"LESS": "S"}, "core S"),
        ({"core.pager": "echo core", "pager.diff": "echo diff"}, {}, "diff"),
        ({"pager.diff": "echo diff"}, {"GIT_PAGER": "echo env"}, "env"),
    ],
)
def test_the_pager_is_gits(shown, config, env, expected):
    assert shown(config, env).strip() == expected


@pytest.mark.parametrize(
    ("config", "env", "expected"),
    [
        ({"core.pager": "true", "pager.diff": "false"}, {}, GREEN),
        ({"core.pager": "no-such-pager"}, {}, GREEN),
        ({"color.diff.new": "bold blue"}, {}, "\x1b[1;34m+new\x1b[m"),
        ({"color.ui": "never"}, {}, None),
        ({"color.pager": "false", "core.pager": "tee"}, {}, None),
        ({}, {"NO_COLOR": "1"}, None),
        ({}, {"TERM": "dumb"}, None),
    ],
)
def test_the_colours_are_gits(shown, config, env, expected):
    output = shown(config, env)
    assert expected in output if expected else "+new" in output and "\x1b" not in output


def test_an_agent_controls_neither_the_terminal_nor_the_pager(repo, ana, shown):
    git(repo, "config", "extensions.worktreeConfig", "true")
    git(ana.worktree, "config", "--worktree", "core.pager", "echo the agents")
    output = shown({"color.ui": "always"}, {}) + shown({}, {}, "--stat")
    assert r"\x1b]0;title\x07\x1b[2J" in output and r"\x1b[5mname" in output
    assert not any(raw in output for raw in ("\x1b]", "\x1b[2J", "\x1b[5m"))
    assert shown({"core.pager": "true"}, {}, "--json").startswith("{")
    assert GREEN not in cli(repo, "diff", "ana").stdout
