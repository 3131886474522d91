"""Errors from checking parsed data name the key."""

import pytest
from helpers import raises

from agenthome.project.config import settings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[runtimes.a]\ncommand = ['x']\n[runtimes.b]\ncomand = []",
            "unknown key 'runtimes.b.comand'",
        ),
        ("[runtimes.b]\ncomand = []", "Did you mean 'command'?"),
        ("[runtimes.b]\nenv = []", "'runtimes.b.command' is missing"),
        ("[runtimes.b]\ncommand = ['x', 1]", "'runtimes.b.command[1]' must be text, not 1"),
        ("hooks = 3", "'hooks' must be a table of keys"),
        ('runtime = "a\\u0000"', "'runtime' contains a NUL"),
        ('"a` - at `$.b" = 1', "unknown field"),
    ],
)
def test_an_error_names_the_key(text, words):
    with raises(2, "invalid_file", words):
        settings.parse(text, "agenthome.toml")
