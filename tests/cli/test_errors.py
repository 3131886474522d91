import re

import pytest
from helpers import (
    cli,
    cli_json,
)


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        ("team add", 2, "usage"),
        ("team add x --bogus", 2, "usage"),
        ("nonsense", 2, "usage"),
        ("team retire", 2, "usage"),
        ("team retire ana --all", 2, "usage"),
        ("team path nobody", 2, "unknown_agent"),
        ("-C nowhere team list", 2, "no_folder"),
        ("whoami", 2, "not_in_a_home"),
        ("team add ana@reviewer", 3, "agent_exists"),
    ],
)
def test_an_error_is_a_cause_and_a_next_step(repo, ana, words, status, code):
    done = cli(repo, *words.split(), status=status)
    assert done.stdout == ""
    assert re.fullmatch(r"error: .+\nhint: .+\n", done.stderr)
    answer = cli_json(repo, *words.split(), status=status)
    assert (answer["ok"], answer["error"]["code"]) == (False, code)
    assert answer["error"]["message"] and answer["error"]["hint"]


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["add", "bob"], 2, "Did you mean `agenthome team add`?"),
        (["verify", "ana"], 2, "Did you mean `agenthome task verify`?"),
        (["team", "retire"], 2, "no agent was named"),
        (["task", "assign", "ana"], 2, "no goal was given"),
        (["exec", "ana", "--", "git status"], 127, "leave out the quotes"),
        (["blueprint", "check", "team"], 0, "team is valid"),
    ],
)
def test_a_likely_mistake_is_understood(repo, ana, words, status, expected):
    done = cli(repo, *words, status=status)
    assert expected in done.stdout + done.stderr
