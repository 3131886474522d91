import re

import pytest
from helpers import cli, cli_json, hooks


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("team add x --bogus", "usage"),
        ("nonsense", "usage"),
        ("team retire ana --all", "usage"),
        ("team path nobody", "unknown_agent"),
        ("-C nowhere team list", "no_folder"),
        ("whoami", "not_in_a_home"),
    ],
)
def test_an_error_is_a_cause_and_a_next_step(repo, words, code):
    done = cli(repo, *words.split(), status=2)
    assert done.stdout == ""
    assert re.fullmatch(r"error: .+\nhint: .+\n", done.stderr)
    answer = cli_json(repo, *words.split(), status=2)
    assert (answer["ok"], answer["error"]["code"]) == (False, code)
    assert answer["error"]["message"] and answer["error"]["hint"]


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["add", "bob"], 2, "Did you mean `agenthome team add`?"),
        (["verify", "ana"], 2, "Did you mean `agenthome task verify`?"),
        (["team", "retire"], 2, "no agent was named"),
        (["task", "assign", "ana"], 2, "no goal was given"),
        (["blueprint", "check", "team"], 0, "team is valid"),
    ],
)
def test_a_likely_mistake_is_understood(repo, words, status, expected):
    done = cli(repo, *words, status=status)
    assert expected in done.stdout + done.stderr


def test_an_errors_json_leaves_out_the_details_that_are_for_our_own_code(repo):
    hooks(repo, setup="false")
    answer = cli_json(repo, "team", "add", "ana", status=4)
    assert {"schema", "ok", "error", "log"} <= answer.keys()
    assert not answer.keys() & {"agent", "step"}
