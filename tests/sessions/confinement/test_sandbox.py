"""Who is confined, what happens when that cannot be had, and the checks of confined work."""

import json
import shutil
import socket
import sys
from pathlib import Path

import pytest
from helpers import (
    cli,
    commit,
    configure,
    deliver,
    eventually,
    git,
    git_version,
    hooks,
    lacking,
    listed,
    need,
    path_without,
    raises,
    said,
    script,
    sh,
    write,
)

from agenthome import Team
from agenthome.sessions.confinement import refusals, seatbelt

WORK = "echo x > new; git add -A; git commit -qm New"


def test_it_can_write_only_what_its_work_needs(team, repo, tmp_path, confined):
    bob, user = team.add("bob"), Path.home()
    write(tmp_path, {"user/open/a": "", "user/private/key": "secret"})
    configure(repo, "sandbox = {write = ['~/open'], hide = ['~/private']}")
    closed = [user, repo, bob.worktree, bob.home, repo / ".git", user / ".cache/agenthome"]
    closed += [repo / ".git" / name for name in ("hooks", "agenthome", "agenthome/bin")]
    closed += ["../.agenthome", "../.agents", "../.claude", "../.codex"]
    opened = [".", "..", user / "open", user / ".cache", tmp_path]
    tries = (f"touch {folder}/a 2>&- && echo {folder}" for folder in (*closed, *opened))
    output = confined("\n".join([*tries, "cat ~/private/key 2>&-", "tmux ls 2>&-"]))
    assert output.split() == list(map(str, opened))


def test_its_checks_and_setup_cannot_write_outside_but_keep_sockets(team, repo, tmp_path, confined):
    escaped = Path.home() / "escaped"
    with socket.socket(socket.AF_UNIX) as unix, socket.create_server(("127.0.0.1", 0)) as tcp:
        unix.bind(f"{Path.home()}/s"[len(str(tmp_path)) + 1 :])  # A socket's path must be short.
        unix.listen()
        connect = (
            f"import os, socket as s; s.create_connection({tcp.getsockname()})\n"
            f"os.chdir('{Path.home()}'); s.socket(s.AF_UNIX).connect('s')"
        )
        commit(repo, {"connect.py": connect, "install.sh": "", "test.sh": ""})
        check = f"sh test.sh; {sys.executable} connect.py && test -e installed.log"
        hooks(repo, f"land.check = '{check}'", setup="sh install.sh; touch installed.log")
        edits = f"echo 'touch {escaped}' | tee install.sh > test.sh"
        confined(f"{edits}; {WORK}", checks=["sh test.sh; true"])
        assert team.verify("ana").ok
        team.approve("ana")
        team.land("ana")
    assert not escaped.exists() and (repo / "new").exists()


def test_a_check_with_nyc_gets_scratch_room_in_the_users_home(team, repo, confined):
    user = Path.home()
    write(user, {"notes": "mine", "dotfiles/rc": "mine", "private/key": "secret"})
    (user / ".rc").symlink_to("dotfiles/rc")
    steps = (
        "mkdir ~/.node-spawn-wrap-1 && grep -q mine ~/.rc && touch ~/.cache/a",
        "! cat ~/private/key && ! touch ~/notes && ! touch ~/dotfiles/new && ! rm -rf ~/*",
    )
    commit(repo, {"test.sh": " && ".join(steps), "web/package.json": '{"nyc": {}}'})
    configure(repo, "land.check = 'sh test.sh'\nsandbox.hide = ['~/private']")
    confined(WORK)
    team.land("ana")
    assert not (user / ".node-spawn-wrap-1").exists() and (user / ".cache/a").exists()
    assert (user / "notes").read_text() == (user / ".rc").read_text() == "mine"


def test_a_lead_commits_in_the_main_checkout_only_if_that_is_opened(team, repo, confined):
    notes = "cd ../work-main && date > notes && git add notes && git commit -qm Notes"
    assert "Read-only file system" in confined(notes, profile="coordinator")
    configure(repo, "sandbox.write = ['.']")
    confined(notes, name="cora", profile="coordinator")
    assert git(repo, "log", "-1", "--format=%s") == "Notes"


def test_a_batch_keeps_confined_work_out_of_an_unconfined_check(team, repo, confined):
    configure(repo, "land.check = 'test ! -e new || touch ~/escaped'")
    confined(WORK)
    team.add("bob")
    deliver(team, "bob", {"bobs": "x"}, "Work")
    batch = team.land_many(["ana", "bob"])
    assert batch.landed == ("bob",) and "[sandbox]" in batch.failed[0].hint
    assert not (Path.home() / "escaped").exists()

    configure(repo, "land.check = 'touch ~/escaped'\nruntimes.pi.confine = false")
    cli(team.path("ana"), "task", "done")
    cli(repo, "land", "ana")
    assert (Path.home() / "escaped").exists()


def test_a_setup_may_install_git_hooks_and_change_gits_config(team, repo, confined):
    install = 'echo exit 1 > "$(git rev-parse --git-common-dir)/hooks/pre-push"'
    team.add("ana", runtime="pi")
    confined(WORK)
    hooks(repo, "land.check = 'true'", setup=f"{install} && {shutil.which('git')} config a.b c")
    cli(repo, "team", "retire", "ana", "--force")
    cli(repo, "team", "restore", "ana")
    cli(repo, "land", "ana")
    assert not (repo / ".git/hooks/pre-push").exists() and (repo / "new").exists()
    assert "a.b" not in git(repo, "config", "--list")


def test_a_check_that_deletes_the_repo_deletes_no_history(team, repo, confined):
    confined(WORK)
    configure(repo, f"land.check = 'rm -rf {repo}; false'")
    before = git(repo, "log", "main", "ana")
    cli(repo, "land", "ana", status="fails")
    assert git(repo, "log", "main", "ana") == before and git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("layout", ["linked hooks", "reftable", "alternates"])
def test_an_unusual_git_dir(team, repo, tmp_path, confined, layout):
    if layout == "linked hooks":
        sh(repo, "rm -rf .git/hooks; mkdir ../hooks; ln -s ../../hooks .git/hooks")
    elif layout == "alternates":
        sh(repo, "mv .git/objects ../objects; mkdir -p .git/objects/info")
        write(repo, {".git/objects/info/alternates": "../../../objects"})
    elif git_version() < (2, 48):
        lacking("moving to reftable needs git 2.48")
    else:
        git(repo, "refs", "migrate", "--ref-format=reftable")
    configure(repo, "land.check = 'git log && git write-tree'")
    confined(f"{WORK}; git rebase -f main")
    cli(repo, "land", "ana")
    assert (repo / "new").exists()


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "pi"])
def test_an_agent_with_no_repo(tmp_path, runtimes, runtime):
    need("tmux", "bwrap", "socat")
    (tmp_path / "plain").mkdir()
    team = Team.open(tmp_path / "plain")
    ana = team.add("ana", runtime=runtime)
    write(ana.home, {"script": "agenthome task done"})
    team.assign("ana", "Work", checks=["touch reports/a && ! touch ~/escaped"])
    team.up(headless=True)
    eventually(lambda: listed(team, "ana").task == "delivered")
    assert team.verify("ana").ok


@pytest.mark.parametrize("way", ["base", "reuse_branch"])
def test_whoever_takes_over_confined_work_has_confined_checks(team, repo, confined, way):
    confined(WORK)
    hooks(repo, "land.check = 'true'", setup="test ! -e new || ! touch ~/escaped")
    if way == "base":
        cli(repo, "team", "add", "bob", "--base", "ana")
    else:
        cli(repo, "team", "retire", "ana", "--force")
        cli(repo, "team", "add", "ana", "--reuse-branch")
        cli(repo, "land", "ana")
    assert not (Path.home() / "escaped").exists()


@pytest.mark.parametrize(
    ("runtime", "missing", "package"),
    [
        ("claude-code", "socat", "socat"),
        ("codex", "bwrap", "bubblewrap"),
        ("pi", "bwrap", "bubblewrap"),
    ],
)
def test_without_a_sandbox_nothing_starts_unattended(
    team, repo, runtimes, tmp_path, monkeypatch, runtime, missing, package
):
    need("tmux")
    monkeypatch.setenv("PATH", path_without(tmp_path, missing))
    ana = team.add("ana", runtime=runtime)
    team.assign("ana", "Work")
    team.add_task("More", profile=f"developer={runtime}")
    with raises(3, "sandbox_unavailable", package, f"[runtimes.{runtime}]"):
        team.up(headless=True)
    with raises(3, "sandbox_unavailable", package):
        team.run(dry_run=True)
    assert [problem.code for problem in team.doctor().problems] == ["sandbox_unavailable"]
    assert not (ana.home / "output").exists()

    configure(repo, f"runtimes.{runtime}.confine = false", trust=False)
    cli(repo, "team", "up", "--headless", "--dry-run", status=3)
    cli(repo, "trust", "--yes")
    cli(repo, "team", "up", "--headless", "--dry-run")
    cli(repo, "doctor")


def test_in_a_window_it_asks_as_usual_if_there_is_no_sandbox(
    team, runtimes, events, tmp_path, monkeypatch
):
    need("tmux")
    monkeypatch.setenv("PATH", path_without(tmp_path, "socat"))
    ana = team.add("ana")
    write(ana.home, {"script": "sleep 60"})
    team.up()
    settings = (ana.home / ".agenthome/runtime/claude-settings.json").read_text()
    assert "Bash" not in json.loads(settings)["permissions"]["allow"]
    assert "it is not confined" in said(events, "warning")


@pytest.mark.parametrize(
    ("fake", "why"),
    [
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "let a write through"),
        ("echo 'No permissions to create a namespace' >&2; exit 1", "No permissions"),
    ],
)
def test_doctor_tries_a_write(team, runtimes, events, tmp_path, fake, why):
    need("bwrap")
    team.add("ana", runtime="pi")
    assert team.doctor().ok and "pi can be confined" in said(events, "note")
    script(tmp_path / "bin/bwrap", fake)
    (problem,) = team.doctor().problems
    assert why in problem.message and "user namespaces" in problem.remedy


@pytest.mark.parametrize("domain", ["https://example.org", "example.org/a", "*.org", "a b", ""])
def test_a_domain_is_only_a_name(team, repo, domain):
    write(repo, {"agenthome.toml": f"sandbox.domains = ['{domain}']"})
    with raises(2, "invalid_file", "sandbox.domains", "example.org"):
        team.trust()


def test_a_setting_that_would_do_nothing_is_named(team, repo, events, confined):
    write(repo, {"agenthome.toml": "sandbox.domains = ['localhost']"})
    with raises(2, "invalid_file", '"*"'):
        team.trust()
    configure(repo, "sandbox.write = ['~/nowhere', '$NOT_SET/a']")
    confined("true")
    assert "~/nowhere" in said(events, "warning") and "$NOT_SET" in said(events, "warning")
    configure(repo, "runtimes.claude.confine = false")
    with raises(2, "invalid_file", "'claude' has no command"):
        team.up()


def test_the_brief_names_the_projects_check(team, repo):
    configure(repo, "land.check = 'make test'")
    ana = team.add("ana")
    team.assign("ana", "Work")
    assert "make test" in (ana.home / "TASK.md").read_text() and git(repo, "status", "-s") == ""


@pytest.mark.parametrize(
    ("call", "output", "setting"),
    [
        ("pytest", "OSError: [Errno 30] Read-only file system: '/a'", "write /a; if it should"),
        ("touch", "touch: cannot touch '/b/c': Read-only file system", "write /b/c; if it should"),
        ("npm ci | tail", "npm error code EROFS", "sandbox.write"),
        ("pip install a", "Tunnel connection failed: 403 Forbidden", "list it in"),
        ("psql", 'server at "localhost" (::1), port 5432 failed: Connection refused', '["*"]'),
        ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:6379", '["*"]'),
        ("npx tsx a.ts", "Error: listen EPERM: operation not permitted /tmp/a.pipe", '["*"]'),
        ("Bash: grep -r system docs", "fails: Read-only file system", None),
        ("pytest", "1 failed: assert 403 == 200", None),
    ],
)
def test_a_refusal_names_the_setting_that_allows_it(call, output, setting):
    remedy = refusals.remedy(call, output, "runtime")
    assert setting in remedy if setting else remedy is None
    assert refusals.remedy(call, output, None) is None


def test_on_macos_a_path_is_a_parameter_and_the_deepest_rule_comes_last():
    odd = Path('/home/a") (allow default')
    *parameters, _, profile, _ = seatbelt.prefix(
        {odd / "b": "read", odd: "write"}, has_network=True
    )
    assert parameters[1:] == ["-D", f"PATH0={odd}", "-D", f"PATH1={odd}/b"]
    assert "home" not in profile and profile.endswith(
        '(deny file-write* (subpath (param "PATH1")))'
    )
