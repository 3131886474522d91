"""A value that becomes a secret leaves the logs and records that already hold it."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from helpers import (
    cli_as_user,
    commit,
    configure,
    eventually,
    need,
    raises,
    script,
    slow_except,
    write,
)

from agenthome import Team
from agenthome.util import trash

MARK = "Zq7Xk"


def holding(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [
        path for path in paths if "secrets" not in path.parts and MARK.encode() in path.read_bytes()
    ]


VALUES = [
    f'a"b\\c/é {MARK} & more',
    MARK,
    f"-----BEGIN KEY-----\n{MARK}-second-line\n-----END KEY-----",
    f"{MARK}{'0123456789' * 60}",
]


def test_a_new_secret_leaves_what_a_red_main_and_a_list_have_stored(team, repo, tmp_path):
    write(tmp_path, {"printed": f"FAILED x.py::test_{MARK}", "list.md": f"- [ ] Use {MARK} here"})
    configure(repo, f"land.check = 'cat {tmp_path}/printed; false'")
    team.import_tasks(tmp_path / "list.md")
    commit(team.add("ana").worktree, {"new": "x"})
    with raises(3, "main_is_red"):
        team.land("ana")
    store = repo / ".git/agenthome"
    trash.empty(store, wait=True)
    assert {"main-checks.json", "task-lists.json"} <= {path.name for path in holding(store)}
    team.set_secret("ana", "KEY", MARK)
    assert holding(store) == [] and team.import_tasks(tmp_path / "list.md").added == ()


@pytest.mark.parametrize("value", slow_except(VALUES, *VALUES[:2]), ids=range(len(VALUES)))
def test_a_new_secret_leaves_every_log_and_record(team, repo, tmp_path, value):
    printed = tmp_path / "printed"
    printed.write_text(f"{value}\n{json.dumps(value)}\nhttps://x/?k={quote(value, safe='')}\n")
    configure(repo, f"hooks.setup = 'cat {printed}'")
    ana, old, _ = team.add_many(["ana", "old", "bob"])
    for agent in (ana, old):
        team.assign(agent.name, f"Use {value} here", checks=[f"cat {printed}; false"])
        team.send(agent.name, f"It is {value}")
        commit(agent.worktree, {"new": "x"})
        Team.open(agent.home).done(f"I used {value}")
        team.verify(agent.name)
    team.retire("old", force=True)
    trash.empty(repo / ".git/agenthome", wait=True)
    team.add_task(f"Later, use {value}", id="later")
    store, kinds = repo / ".git/agenthome", [event.kind for event in team.events()]
    assert {path.suffix for path in holding(store)} == {".jsonl", ".json", ".log", ".md", ".tar"}

    team.set_secret("bob", "KEY", value)
    team.remove_secret("bob", "KEY")
    assert holding(store, ana.home) == []
    assert all(json.loads(path.read_text()) for path in store.rglob("*.json"))
    assert [event.kind for event in team.events()] == [*kinds, "secret_set", "secret_removed"]
    assert team.task("later").goal == "Later, use [bob's KEY]"
    assert "Use [" in (team.restore("old").home / "TASK.md").read_text() and team.doctor().ok


@pytest.mark.parametrize("value", ["assigned", "format", "true", "anna"])
def test_a_secret_that_is_a_word_of_a_record_damages_nothing(team, value):
    team.add("anna")
    task = team.assign("anna", f"Say {value}")
    team.set_secret("anna", "KEY", value)
    assert [(e.kind, e.agent) for e in team.events()][1] == ("assigned", "anna")
    assert (team.task(task.id).state, team.task(task.id).agent) == ("assigned", "anna")


@pytest.mark.parametrize("word", ["postgres", "5432", "us-east-1"])
def test_a_secret_that_is_a_plain_word_leaves_the_logs_but_not_the_tasks(team, repo, ana, word):
    team.add("bob")
    task = team.assign("ana", f"Use {word}", checks=[f"echo {word}"])
    team.add_task(f"Drop {word}", id="later", checks=[f"echo {word}"])
    team.send("ana", f"Keep {word}")
    log = team.verify("ana").checks[0].log
    team.set_secret("bob", "KEY", word)
    assert word not in log.read_text()
    assert (team.task(task.id).goal, team.task("later").goal) == (f"Use {word}", f"Drop {word}")
    assert f"Use {word}" in (ana.home / "TASK.md").read_text()
    assert team.task("later").checks == (f"echo {word}",) and team.verify("ana").checks[0].ok


def test_a_check_that_held_the_value_uses_the_variable(team, ana):
    team.assign("ana", "x", checks=[f'test "{MARK}" = "$KEY"'])
    team.set_secret("ana", "KEY", MARK)
    (check,) = team.verify("ana").checks
    assert (check.command, check.ok) == ('test "${KEY?}" = "$KEY"', True)


def test_an_agents_own_files_are_left_alone(team, repo, ana, tmp_path):
    write(tmp_path, {"mine/a.md": MARK})
    write(ana.home, {"scratch/notes.md": MARK})
    (ana.home / "messages").symlink_to(tmp_path / "mine")
    team.retire("ana")
    team.restore("ana")
    team.set_secret("ana", "KEY", MARK)
    assert (
        (tmp_path / "mine/a.md").read_text() == (ana.home / "scratch/notes.md").read_text() == MARK
    )
    with tarfile.open(min(repo.glob(".git/agenthome/archives/*/home.tar"))) as tar:
        assert tar.extractfile("home/scratch/notes.md").read().decode() == MARK


def test_a_read_only_file_without_the_value_is_no_obstacle(team, repo, ana):
    team.assign("ana", "x")
    (ana.home / "TASK.md").chmod(0o444)
    cli_as_user(repo, "secret", "set", "ana", "KEY", input=MARK)


def test_a_check_that_is_running_keeps_its_log_and_loses_the_value(team, repo, ana, tmp_path):
    team.add("bob")
    wait = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    check = script(tmp_path / "check", f"echo 1 {MARK}; {wait}; echo 2 {MARK}")
    team.assign("ana", f"Use {MARK}", checks=[str(check)])
    store = repo / ".git/agenthome"
    with ThreadPoolExecutor() as pool:
        verifying = pool.submit(Team.open(repo).verify, "ana")
        try:
            eventually(lambda: holding(store / "reports"))
            team.set_secret("bob", "KEY", MARK)
            assert holding(store) == []
        finally:
            (tmp_path / "go").touch()
    assert verifying.result().checks[0].log.read_text() == "1 [**] \n2 [**] \n"
    assert holding(store, ana.home) == []


def test_a_follower_and_other_writers_lose_no_event(team, repo, ana):
    team.add("bob")
    team.send("ana", MARK)
    follower = iter(team.events(follow=True))
    assert [next(follower).kind for _ in range(3)][-1] == "messaged"
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(lambda: [Team.open(repo).send("ana", f"{n} {MARK}") for n in "12345"])
        team.set_secret("bob", "KEY", MARK)
    sending.result()
    assert sorted(next(follower).message[0] for _ in range(6)) == list("12345K")
    assert holding(repo / ".git/agenthome", ana.home) == []


@pytest.mark.slow
def test_a_key_leaves_the_logs_when_an_agent_is_first_given_it(team, repo, monkeypatch):
    need("tmux")
    configure(repo, "runtime = 'shell'\npass_env = ['SHOP_TOKEN']")
    ana = team.add("ana")
    team.assign("ana", f"Use {MARK * 4}")
    monkeypatch.setenv("SHOP_TOKEN", MARK * 4)
    team.up()
    team.down()
    assert holding(repo / ".git/agenthome", ana.home) == []


@pytest.mark.slow
def test_a_window_does_not_bring_back_a_secret_that_is_gone(team, repo, tmp_path):
    need("tmux")
    agent = script(
        tmp_path / "agent", f"echo {MARK}; while sleep 0.1; do cat {tmp_path}/say; done 2>&-"
    )
    configure(repo, f"runtimes.mine.command = ['{agent}']")
    team.add("ana", runtime="mine", start=True)
    store = repo / ".git/agenthome"
    (log,) = eventually(lambda: holding(store))
    team.add("bob")
    team.set_secret("bob", "KEY", MARK)
    for word in ("first", "second"):
        write(tmp_path, {"say": f"{word}\n"})
        eventually(lambda word=word: word in log.read_text())
        team.remove_secret("bob", "KEY")
    team.down()
    assert holding(store) == []
