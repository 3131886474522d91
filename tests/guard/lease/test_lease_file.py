import json

import pytest
from helpers import (
    cli,
    commit,
    raises,
    saved_forms,
    sh,
    slow_except,
    write_hook,
)
from leases import LEASE, verdict

from agenthome import AgenthomeError
from agenthome.guard.lease import rules

pytestmark = pytest.mark.git_facing

UNREADABLE = [
    ('{"alowed_write": []}', "Did you mean 'allowed_write'?"),
    ('{"forbidden": ".env"}', "'forbidden' must be a list"),
    ('{"allowed_write": null}', "'allowed_write' must be a list"),
    ('{"allowed_write": [1]}', "'allowed_write[0]' must be text"),
    ('{"max_untracked": true}', "'max_untracked' must be a whole number"),
    ('{"forbidden": ["a"], "forbidden": []}', "twice"),
    ('{"repo_root": "../x"}', "repo_root"),
    ('{"forbidden": ["secrets\\\\"]}', "backslash"),
    ("", "line 1"),
]


@pytest.mark.parametrize("form", slow_except(saved_forms(""), "powershell", "windows-1252"))
def test_a_lease_reads_the_same_however_it_was_saved(team, repo, ana, form):
    text = json.dumps(LEASE, indent=2, ensure_ascii=False)
    commit(repo, {"agent-lease.json": saved_forms(text)[form]})
    commit(ana.worktree, {"café/a": "", "README.md": "x", ".env": ""})
    assert verdict(team).keys() == {"README.md", ".env"}
    assert [write_hook(ana, f"worktree/{path}").returncode for path in ("café/a", ".env")] == [0, 2]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("données", "cp1252"),
        ("секреты", "cp1251"),
        ("ключи", "koi8_r"),
        ("klíče", "cp1250"),
        ("秘密", "shift_jis"),
        ("données", "mac_roman"),
    ],
)
@pytest.mark.parametrize(
    "rest", slow_except([{}, {"repo_root": ".", "allowed_write": ["**"], "max_untracked": 9}], {})
)
def test_a_lease_in_any_code_page_binds_or_is_refused(team, repo, ana, name, encoding, rest):
    lease = json.dumps({**rest, "forbidden": [f"{name}/"]}, indent=2, ensure_ascii=False)
    commit(repo, {"agent-lease.json": lease.encode(encoding)})
    commit(ana.worktree, {f"{name}/key": "x", "src/fine": "x"})
    try:
        assert [found.path for found in team.check_lease("ana").violations] == [f"{name}/key"]
    except AgenthomeError as error:
        assert encoding != "cp1252" and (error.code, error.hint) == (
            "invalid_file",
            "Save it as UTF-8.",
        )


@pytest.mark.parametrize(
    ("text", "words"),
    slow_except(UNREADABLE, '{"alowed_write": []}'),
)
def test_an_unreadable_lease_is_an_error_everywhere(repo, ana, text, words):
    commit(repo, {"agent-lease.json": text})
    assert words in cli(repo, "lease", "check", "ana", status=2).stderr
    assert words in sh(ana.worktree, "git commit --allow-empty -m x", status=1).stderr
    assert write_hook(ana, "worktree/src/app.py").returncode == 2


@pytest.mark.parametrize(("text", "words"), UNREADABLE)
def test_the_fault_in_an_unreadable_lease_is_named(text, words):
    with raises(2, "invalid_pattern" if words == "backslash" else "invalid_file", words):
        rules.parse(text.encode(), rules.FILE)
