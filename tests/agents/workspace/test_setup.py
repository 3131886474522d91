"""`setup` runs again when its inputs change."""

import pytest
from helpers import cli_json, commit, configure, raises, said, sh, write

INSTALL = "mkdir -p node_modules; cp deps.lock node_modules/installed"


@pytest.fixture
def project(repo, tmp_path):
    """Configures `setup`. Returns a function that says how often it has run."""

    def set_up(setup):
        commit(repo, {"deps.lock": "1"})
        script = f"echo >> {tmp_path}/runs; {setup}"
        configure(repo, f"setup_inputs = ['**/*.lock']\nhooks.setup = '''{script}'''")
        return lambda: (tmp_path / "runs").read_text().count("\n")

    return set_up


def test_sync_and_assign_run_setup_only_when_an_input_has_changed(team, repo, events, project):
    runs = project(f"{INSTALL}; date > generated")
    ana = team.add("ana")
    commit(repo, {"README.md": "new"})
    team.assign("ana", "x")
    assert "1 commit behind main" in said(events, "note")
    team.sync("ana")
    assert runs() == 1
    commit(repo, {"deps.lock": "2"})
    write(ana.worktree, {"src/app.py": "its own edit"})
    team.sync("ana")
    assert (runs(), (ana.worktree / "node_modules/installed").read_text()) == (2, "2")
    assert team.agents()[0].changed == 1
    team.cancel("ana")
    commit(ana.worktree, {"src/app.py": "done", "sub/more.lock": ""})
    team.assign("ana", "y")
    assert runs() == 3


def test_a_sync_whose_setup_failed_is_finished_by_the_next(team, repo, project, tmp_path):
    project(f"date > generated; test ! -e {tmp_path}/offline || exit 1; {INSTALL}")
    ana = team.add("ana")
    commit(repo, {"deps.lock": "2"})
    (tmp_path / "offline").touch()
    with raises(4, "hook_failed", "The merge is done"):
        team.sync("ana")
    assert "setup_stale" in [note.code for note in team.doctor().notes]
    (tmp_path / "offline").unlink()
    team.sync("ana")
    assert (ana.worktree / "node_modules/installed").read_text() == "2"
    assert team.agents()[0].changed == 0


def test_what_an_agent_writes_while_setup_runs_again_stays_its_work(team, repo, project):
    project(f"{INSTALL}; if grep 2 deps.lock; then date >> src/app.py; date > new.py; fi")
    team.add("ana")
    commit(repo, {"deps.lock": "2"})
    team.sync("ana")
    with raises(3, "uncommitted", "new.py", "src/app.py"):
        team.retire("ana")


def test_a_setup_that_fails_does_not_stop_the_task_that_would_fix_it(team, events, project):
    project("grep 1 deps.lock")
    commit(team.add("ana").worktree, {"deps.lock": "broken"})
    assert team.assign("ana", "Fix it").goal and "setup hook exited" in said(events, "warning")


def test_sync_all_goes_on_after_a_conflict(team, repo):
    ana, _, rex = team.add_many(["ana", "bob", "rex@reviewer"])
    commit(ana.worktree, {"src/app.py": "ana's"})
    sh(rex.worktree, "git switch --detach ana")
    main = commit(repo, {"src/app.py": "main's"})
    answer = cli_json(repo, "sync", "--all", status=1)
    assert [(merged["agent"], merged["after"]) for merged in answer["synced"]] == [("bob", main)]
    assert [(failure["agent"], failure["code"]) for failure in answer["failed"]] == [
        ("ana", "conflict")
    ]
