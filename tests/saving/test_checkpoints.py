"""Taking checkpoints: when, at what risk, and for how long they are kept."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from helpers import (
    as_agent,
    configure,
    eventually,
    git,
    make_repo,
    need,
    script,
    sh,
    shell_of,
    tree,
    write,
)

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.saving.checkpoints import store, take, thin
from agenthome.saving.checkpoints.state import TIMER, Checkpoint, Repo, Scope, State
from agenthome.util import files


@pytest.fixture
def agent(repo, ana):
    return Context(locate.locate(repo)).agent("ana")


def test_it_touches_nothing_needs_no_git_lock_and_runs_no_hook(repo, agent, tmp_path):
    sh(agent.worktree, "echo a > README.md; git add -u; echo b > new; touch src/*")
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        script(repo / ".git/hooks" / hook, f"touch {tmp_path}/hook-ran")
    write(agent.checkout.git_dir, {"index.lock": "", "HEAD.lock": ""})

    def everything():
        in_git_dir = tree(repo / ".git").items()
        return tree(agent.worktree), {p: f for p, f in in_git_dir if store.FOLDER not in p}

    before = everything()
    assert sorted(take.take(agent, TIMER).state.uncommitted) == ["README.md", "new"]
    assert everything() == before and not (tmp_path / "hook-ran").exists()
    assert store.folder(agent).stat().st_mode & 0o777 == 0o700


def test_only_a_change_makes_a_new_one_and_only_that_is_stored(agent):
    write(agent.worktree, {"large": os.urandom(500_000), "small": "a"})
    assert take.take(agent, TIMER).id == "1"
    sh(agent.worktree, "touch large; echo noise > a.log; git status")
    write(agent.worktree, {"venv/pyvenv.cfg": "", "venv/lib/a.py": ""})
    assert take.take(agent, TIMER).id == "1"
    write(agent.worktree, {"small": "b"})
    assert take.take(agent, TIMER).id == "2"
    assert (store.folder(agent) / "2.tar").stat().st_size < 20_000


def test_harmless_commands_and_other_repos_take_none(team, ana, tmp_path):
    other = make_repo(tmp_path / "other")
    shell = shell_of(team, "ana")
    shell("echo a > a; git add a; git commit -qm a; git clean -n; git stash list; git branch side")
    shell(f"git -C {other} reset --hard; git -c alias.st=status st")
    shell("""git -c 'alias.lg=log --format="%h %s"' lg""")
    assert team.checkpoints("ana") == []


def test_a_commands_arguments_are_not_stored(team, agent):
    as_agent(team, "ana", "git -c http.extraHeader=hush clean -f -e hush")
    assert b"before git clean" in (record := (store.folder(agent) / "1.json").read_bytes())
    assert b"hush" not in record


def test_on_a_full_disk_the_command_is_refused(small_disk):
    team = Team.open(make_repo(small_disk / "project"))
    ana, shell = team.add("ana"), shell_of(team, "ana")
    work = os.urandom(shutil.disk_usage(small_disk).free * 2 // 3)
    write(ana.worktree, {"README.md": work})
    free = shutil.disk_usage(small_disk).free
    refused = shell("git checkout .", status=1).stderr
    assert "No space left" in refused and "git checkout was refused" in refused
    assert (ana.worktree / "README.md").read_bytes() == work
    assert shutil.disk_usage(small_disk).free > free - 50_000
    shell("echo less > README.md; git checkout .")


def test_a_file_that_keeps_growing_stops_nothing(team, ana):
    grow = "(while [ ! -e ../stop ]; do echo line >> out.txt; done) &"
    as_agent(
        team, "ana", f"trap 'touch ../stop; wait' EXIT; {grow} git reset --hard; git checkout ."
    )
    assert team.checkpoints("ana")[0].paths == ("out.txt",)


def test_thinning_bounds_the_disk_and_keeps_the_state_before_a_loss(team, agent, monkeypatch):
    monkeypatch.setattr(thin, "NEWEST", 5)
    write(agent.worktree, {"lost": "lost", "steady": "steady"})
    take.take(agent, TIMER)
    (agent.worktree / "lost").unlink()
    for number in range(19):
        write(agent.worktree, {"busy": str(number)})
        take.take(agent, TIMER)
    assert [c.id for c in team.checkpoints("ana")] == ["20", "19", "18", "17", "16", "1"]
    assert len(list(store.folder(agent).glob("*.tar"))) == 6
    team.rewind("ana", "1")
    assert (agent.worktree / "lost").exists()


def test_old_ones_get_sparser_and_the_size_has_a_limit():
    state, start = (
        State((Repo("", "", None, None),), (), {}, (), ()),
        datetime(2030, 1, 1, tzinfo=UTC),
    )
    times = (start - timedelta(minutes=10 * number + 1) for number in range(10_000))
    every = [Checkpoint(str(n), time.isoformat(), TIMER, state, {}) for n, time in enumerate(times)]
    kept = thin.to_keep(every, {})
    assert len(kept) < thin.NEWEST + thin.HOURS + thin.DAYS
    assert min(checkpoint.time for checkpoint in kept).startswith("2029-12-02")
    sizes = {f"{number}.json": thin.MAX_BYTES // 4 for number in range(10_000)}
    assert thin.to_keep(every, sizes) == every[:4]


@pytest.mark.slow
def test_a_supervisor_takes_one_on_its_timer_and_at_the_end(repo, team):
    need("tmux")
    waits = "until [ -e ../go ]; do sleep 0.2; done; echo last > last"
    configure(repo, f"runtimes.own.command = ['sh', '-c', 'cd $AGENTHOME_WORKTREE; {waits}']")
    ana = team.add("ana", runtime="own")
    team.up()
    eventually(lambda: team.checkpoints("ana"))
    write(ana.worktree, {"first": "first"})
    eventually(lambda: len(team.checkpoints("ana")) == 2, 60)
    team.rewind("ana")
    assert "was rewound to checkpoint 1" in next(ana.home.glob("messages/*")).read_text()
    (ana.home / "go").touch()
    eventually(lambda: len(team.checkpoints("ana")) == 3)
    listed = [(c.reason, c.paths) for c in team.checkpoints("ana")]
    assert listed == [("end of turn", ("last",)), ("before rewind", ("first",)), ("start", ())]


def test_the_strict_sandbox_takes_them_and_hides_those_of_others(team, repo, agent):
    need("bwrap")
    write(agent.worktree, {".env": "ANAS-KEY"})
    take.take(agent, "before git clean", scope=Scope.IGNORED)
    bob = team.add("bob", sandbox=True)
    work = f"echo mine > README.md; git reset --hard; ! grep -r ANAS-KEY {repo}/.git/worktrees"
    assert as_agent(team, "bob", work).stderr == ""
    for command in ("agenthome rewind bob 1", "agenthome checkpoints ana"):
        assert f"your lead to run `{command}`" in as_agent(team, "bob", command, status=3).stderr
    assert "M README.md" in as_agent(team, "bob", "agenthome checkpoints bob").stdout
    team.rewind("bob")
    assert (bob.worktree / "README.md").read_text() == "mine\n"


def test_a_confined_agents_submodule_config_is_not_run_outside(repo, team, tmp_path):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo, "commit", "-qm", "lib")
    team.add("ana")
    agent = Context(locate.locate(repo)).agent("ana").replace(ran_confined=True)
    git(agent.worktree / "lib", "config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    write(agent.worktree / "lib", {".gitattributes": "* filter=own", "README.md": "HELLO\n"})
    assert "lib/README.md" in take.take(agent, TIMER).state.uncommitted
    assert not (tmp_path / "ran").exists()


def test_an_edit_within_one_tick_of_a_coarse_clock_is_saved(team, agent, monkeypatch):
    monkeypatch.setattr(files, "stamp", lambda info: "the same")
    monkeypatch.setattr(files, "_COARSEST_CLOCK_SECONDS", 600)
    steps = ("echo one > a", "echo two > a", "git add a")
    for number, step in enumerate(steps, 1):
        sh(agent.worktree, step)
        assert take.take(agent, TIMER).id == str(number)


def test_broken_settings_can_be_discarded(team, ana):
    as_agent(team, "ana", "echo '[' > agenthome.toml; echo a > .env; git clean -fx")
    assert team.checkpoints("ana")[0].paths == (".env", "agenthome.toml")
