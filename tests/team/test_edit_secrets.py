import os
import stat

import pytest
from helpers import (
    as_agent,
    cli,
    commit,
    configure,
    eventually,
    git,
    make_repo,
    need,
    raises,
    run,
    said,
    signal,
    write,
)

from agenthome import Team

SECRET = "pl4nted-s3cret-value"


@pytest.mark.parametrize("value", [b" pass\r\nword caf\xe9\x81 \n", b"\xff\xfea\rb\rc\r"])
def test_a_secret_comes_back_byte_for_byte(team, repo, ana, value):
    cli(repo, "secret", "set", "ana", "KEY", input=os.fsdecode(value) + "\r\n")
    dumped = as_agent(team, "ana", 'printf %s "$KEY" | od -An -tx1').stdout
    assert bytes.fromhex(dumped) == value


def test_secrets_are_masked_for_every_team_in_reach(tmp_path):
    (tmp_path / "outside").mkdir()
    for number in "12":
        reached = Team.open(tmp_path / "outside", repo=make_repo(tmp_path / number))
        write(reached.add(f"a{number}").worktree, {f"hunter-{number}": "x"})
        reached.set_secret(f"a{number}", "KEY", f"hunter-{number}")
    for number in "12":
        with raises(3, "uncommitted", f"[a{number}'s KEY]") as caught:
            Team.open(tmp_path / "outside").retire(f"a{number}")
        assert "hunter" not in repr(caught.value)


def test_a_teammates_secret_is_masked_in_a_checks_output(team, repo, ana, events):
    team.add("bob")
    team.set_secret("bob", "KEY", "hunter2")
    team.assign("ana", "x", checks=["cat ../../bob/.agenthome/secrets/KEY"])
    report = team.verify("ana")
    assert report.checks[0].tail == ("[bob's KEY]",)
    assert "hunter2" not in report.checks[0].log.read_text() + repr(events)


def test_only_that_agent_gets_a_secret(team, repo):
    ana = team.add("ana", "coordinator")
    team.add("bob")
    configure(repo, "pass_env = ['KEY']")
    cli(repo, "secret", "set", "ana", "KEY", input=f"\ufeff{SECRET}\r\n")
    assert stat.S_IMODE((ana.home / ".agenthome/secrets/KEY").stat().st_mode) == 0o600
    assert cli(repo, "secret", "list", "ana").stdout == "KEY\n"
    assert as_agent(team, "ana", "printenv KEY").stdout == f"{SECRET}\n"
    assert SECRET not in as_agent(team, "ana", "agenthome exec bob -- env").stdout
    assert SECRET not in repr(team.command("ana", ["true"]))
    cli(repo, "secret", "remove", "ana", "KEY")
    assert team.secrets("ana") == []


def test_the_prompt_is_hidden(team, repo, ana):
    need("tmux")
    run(repo, "tmux", "new-session", "-d", "sh", "-c", "agenthome secret set ana KEY; sleep 60")

    def screen():
        return run(repo, "tmux", "capture-pane", "-p").stdout

    eventually(lambda: "Value:" in screen())
    run(repo, "tmux", "send-keys", SECRET, "Enter")
    eventually(lambda: "Set KEY" in screen())
    assert SECRET not in screen() and team.command("ana", ["true"]).env["KEY"] == SECRET


@pytest.mark.parametrize("words", [["KEY", SECRET], [f"KEY={SECRET}"], ["PATH"], ["../x"]])
def test_a_mistyped_command_does_not_repeat_the_value(repo, ana, words):
    done = cli(repo, "secret", "set", "ana", *words, input=SECRET, status=2)
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "leak",
    (
        [
            "echo $KEY > src/a",
            "echo $KEY > src/a; git add .; echo gone > src/a",
            "echo $KEY > src/a; git add .; git commit -m x; git rm src/a; git commit -m y",
            'git commit --allow-empty -m "$KEY"',
            'touch "src/$KEY"',
        ]
    ),
)
def test_a_leak_fails_every_gate(team, repo, ana, leak):
    team.set_secret("ana", "KEY", SECRET)
    team.assign("ana", "x")
    as_agent(team, "ana", leak)
    signal(ana)
    gates = [("lease", "check"), ("task", "verify")] + [("land",)] * ("commit" in leak)
    for gate in gates:
        done = cli(repo, *gate, "ana", status=1)
        assert "rotate" in done.stdout + done.stderr and SECRET not in done.stdout + done.stderr
    for refused in (("team", "retire"), ("land",)):
        done = cli(repo, *refused, "ana", "--dry-run", status=None)
        assert SECRET not in done.stdout + done.stderr


def test_rotating_does_not_let_the_old_value_land(team, ana):
    team.set_secret("ana", "KEY", SECRET)
    commit(ana.worktree, {"leak": SECRET})
    team.set_secret("ana", "KEY", "rotated")
    with raises(1, "lease_broken", "former value"):
        team.land("ana")
    assert team.secrets("ana") == ["KEY"]
    team.remove_secret("ana", "KEY")
    assert os.listdir(ana.home / ".agenthome/secrets") == []


@pytest.mark.parametrize("copy", ["worktree/.env", "scratch/notes", None])
def test_retiring_warns_if_it_saved_a_copy_of_a_secret(team, ana, events, copy):
    team.set_secret("ana", "API_KEY", SECRET)
    write(ana.home, {copy: f"KEY={SECRET}"} if copy else {})
    team.retire("ana")
    expected = "a file that was saved holds API_KEY: rotate it" if copy else ""
    assert said(events, "warning") == expected


@pytest.mark.parametrize(
    ("url", "scope", "when"),
    [
        ("https://git.invalid/o/r.git", "--local", "after"),
        ("https://git.invalid/o", "--local", "before"),
        ("https://git.invalid/o", "--global", "after"),
        ("https://*.invalid/o", "--global", "before"),
    ],
)
def test_the_leads_http_header_is_never_sent_with_an_agents_token(
    team, repo, ana, scope, url, when
):
    git(repo, "remote", "add", "origin", "https://git.invalid/o/r.git")
    for step in ("before", "token", "after"):
        if step == when:
            git(repo, "config", scope, f"http.{url}.extraHeader", "Authorization: the-leads")
        if step == "token":
            team.set_secret("ana", "GIT_TOKEN", "made-up")
    asked = "git config --get-urlmatch http.extraHeader https://git.invalid/o/r.git"
    assert as_agent(team, "ana", asked).stdout == "\n"
