import json

import pytest
from helpers import cli, commit, raises, said, saved_forms, sh, write, write_hook
from leases import LEASE, verdict

from agenthome import AgenthomeError
from agenthome.guard.lease import rules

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


@pytest.mark.parametrize("form", saved_forms(""))
def test_a_lease_reads_the_same_however_it_was_saved(form):
    text = json.dumps(LEASE, indent=2, ensure_ascii=False)
    lease = rules.Lease(rules.parse(saved_forms(text)[form], rules.FILE))
    paths = ["café/a", "README.md", ".env"]
    assert list(filter(lease.why_not_writable, paths)) == ["README.md", ".env"]


def test_the_check_and_the_write_hook_read_a_lease_that_powershell_saved(team, repo, ana):
    text = json.dumps(LEASE, indent=2, ensure_ascii=False)
    commit(repo, {"agent-lease.json": saved_forms(text)["powershell"]})
    commit(ana.worktree, {"café/a": "", "README.md": "x", ".env": ""})
    assert verdict(team).keys() == {"README.md", ".env"}
    assert write_hook(ana, "worktree/café/a").returncode == 0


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
    "rest", [{}, {"repo_root": ".", "allowed_write": ["**"], "max_untracked": 9}]
)
def test_a_lease_in_any_code_page_binds_or_is_refused(name, encoding, rest):
    text = json.dumps({**rest, "forbidden": [f"{name}/"]}, indent=2, ensure_ascii=False)
    try:
        lease = rules.Lease(rules.parse(text.encode(encoding), rules.FILE))
    except AgenthomeError as error:
        assert encoding != "cp1252"
        assert (error.code, error.hint) == ("invalid_file", "Save it as UTF-8.")
    else:
        assert lease.why_forbidden(f"{name}/key") and not lease.why_not_writable("src/fine")


def test_an_unreadable_lease_is_an_error_everywhere(repo, ana):
    text, words = UNREADABLE[0]
    commit(repo, {"agent-lease.json": text})
    assert words in cli(repo, "lease", "check", "ana", status=2).stderr
    assert words in sh(ana.worktree, "git commit --allow-empty -m x", status=1).stderr
    assert write_hook(ana, "worktree/src/app.py").returncode == 2


@pytest.mark.parametrize(("text", "words"), UNREADABLE)
def test_the_fault_in_an_unreadable_lease_is_named(text, words):
    with raises(2, "invalid_pattern" if words == "backslash" else "invalid_file", words):
        rules.parse(text.encode(), rules.FILE)


def test_a_repo_root_below_the_top(team, repo, ana):
    commit(repo, {"agent-lease.json": '{"repo_root": "app", "allowed_write": ["src/"]}'})
    write(ana.worktree, {"app/src/a": "", "app/b": "", "src/c": "", "app2/src/d": ""})
    assert verdict(team).keys() == {"app/b", "src/c", "app2/src/d"}


def test_narrowing_with_and_without_a_file(team, repo, events):
    bob, rex = team.add("bob", allow=["src/api/", "docs/"]), team.add("rex", "researcher")
    for agent in (bob, rex):
        commit(agent.worktree, {"src/api/a": "", "src/b": "", "docs/c": ""})
    assert verdict(team, "bob").keys() == {"src/b"} and len(verdict(team, "rex")) == 3
    commit(repo, {"agent-lease.json": json.dumps(LEASE)})
    assert verdict(team, "bob").keys() == {"src/b", "docs/c"}
    body = (team.add("cy", allow=["src/"]).home / "AGENTS.md").read_text()
    assert "`package.json`" in body and "Of those, only: `src/`" in body and "`.env`" in body
    assert "change nothing in the repo" in (rex.home / "AGENTS.md").read_text()
    assert said(events, "warning") == "'src/' overlaps 'src/api/', which bob holds"


def test_a_wide_lease_does_not_cover_itself(team, repo):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["**"]}'})
    write(team.add("ana").worktree, {"agent-lease.json": "{}", "other": ""})
    assert list(verdict(team)) == ["agent-lease.json"]
