from pathlib import Path

import pytest
from helpers import raises, saved_forms, write

from agenthome.project.config import settings


def test_the_projects_settings_override_the_users(team, repo):
    write(Path.home(), {".config/agenthome/agenthome.toml": 'runtime = "pi"\nbranch_prefix = "u/"'})
    write(repo, {"agenthome.toml": saved_forms('# Réglages\nbranch_prefix = "é/"\n')["powershell"]})
    ana = team.add("ana", dry_run=True)
    assert (ana.runtime, ana.branch) == ("pi", "é/ana")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[hooks]\nsetpu = 'x'", "Did you mean 'setup'?"),
        ("spares = true", "whole number"),
        ("spares = -1", "0 or more"),
        ("pass_env = 'A'", "must be a list"),
        ("[runtimes.x]\ncommand = []", "is empty"),
    ],
)
def test_bad_settings(text, words):
    with raises(2, "invalid_file", "agenthome.toml", words):
        settings.parse(text, "agenthome.toml")
