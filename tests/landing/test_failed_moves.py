"""A land, a sync or a pull that fails half-way loses nothing, and can be run again."""

import json
import os
import shutil
import signal
from contextlib import suppress

import pytest
from helpers import (
    cli,
    cli_as_user,
    commit,
    configure,
    eventually,
    git,
    make_repo,
    meanwhile,
    process,
    raises,
    said,
    script,
    sh,
    slow_except,
    slow_filter,
    tree,
    write,
)
from victim import begun

from agenthome import AgenthomeError, Team

ODD = 'odd "name"\n*é'
OLD = {
    ".gitattributes": "* filter=trap\n.gitattributes -filter\n",
    **{name: f"old {name}\n" * 900 for name in ("a", "gone/deep/file", "moved", "run", "z")},
    **{name: f"old {name}\n" for name in ("to-folder", "to-file/inner", "mine", "staged")},
}
NEW = {name: f"new {name}\n" * 900 for name in ("a", "new/deep/file", ODD, "z", "crlf.txt")}
WRITTEN = ["a", "crlf.txt", "new/deep/file", ODD, "renamed", "run", "to-file", "to-folder/in", "z"]
"""In the order in which git writes them."""


class Scene:
    """A repo with a filter that can act once, just before git writes a chosen file."""

    def __init__(self, repo, tmp_path):
        self.repo, self.events = repo, []
        self._where, self._action, self._pid = (tmp_path / n for n in ("where", "action", "pid"))
        self.trap = script(
            tmp_path / "trap",
            f"""if [ "$1" = "$(cat {self._where} 2>/dev/null)" ]; then
                rm {self._where}; . {self._action}
            fi; exec cat""",
        )
        (repo / "link").symlink_to("a")
        git(repo, "add", "link")
        self.old = commit(repo, OLD)
        (repo / "gone").chmod(0o700)
        git(repo, "config", "filter.trap.smudge", f"exec {self.trap} %f")
        git(repo, "config", "filter.trap.clean", "cat")
        git(repo, "config", "filter.trap.required", "true")
        self.team = Team.open(repo, progress=self.events.append)
        self.worktree = self.team.add("ana").worktree

    def work_in(self, checkout):
        sh(
            checkout,
            """git rm -qr gone to-folder to-file; git mv moved renamed; chmod +x run; ln -sfn z link
            mkdir to-folder; seq 3000 > to-folder/in; seq 3000 > to-file
            echo 'crlf.txt text eol=crlf' >> .gitattributes; git add -A""",
        )
        self.new = commit(checkout, NEW)

    def at(self, path, action):
        self._where.write_text(path)
        self._action.write_text(action)

    def kill_at(self, path, command="land"):
        """Kill agenthome and its git."""
        pid = self._pid
        self.at(path, f"until [ -s {pid} ]; do sleep 0.01; done; kill -9 $(cat {pid}) $PPID; exit")
        with begun(self.repo, command, "ana") as child:
            pid.write_text(str(child.pid))
            child.join()
        pid.unlink()
        assert child.exitcode == -signal.SIGKILL

    def kill_in_hook(self, name, condition="true"):
        body = f"if {condition}; then exec {self.trap} hook >/dev/null; fi"
        script(self.repo / ".git/hooks" / name, body)
        self.kill_at("hook")

    def kill_before_the_ref_moves(self):
        self.kill_in_hook("reference-transaction", "grep -q refs/heads/main")

    def problems(self):
        return [problem.code for problem in self.team.doctor().problems]

    def assert_lands(self, status=""):
        self.team.land("ana")
        assert git(self.repo, "merge-base", "main", self.new) == self.new
        assert git(self.repo, "status", "--porcelain") == status
        assert not list(self.repo.glob(".git/agenthome/moves/*")) and not self.problems()


@pytest.fixture
def scene(repo, tmp_path):
    scene = Scene(repo, tmp_path)
    scene.work_in(scene.worktree)
    return scene


def state(checkout):
    asked = (("status", "--porcelain=v2", "--branch"), ("ls-files", "--stage", "-v"))
    return tree(checkout), [git(checkout, *args) for args in asked]


def make_edits(checkout):
    write(checkout, {"mine": "edit", "staged": "staged", "new/note": "note", "gone/x.log": "log"})
    git(checkout, "add", "staged")
    return git(checkout, "status", "--porcelain")


def fill(ballast, free_pages):
    return f"cat /dev/zero > {ballast} 2>/dev/null; truncate -s -{4096 * free_pages} {ballast}"


@pytest.mark.parametrize(
    ("failure", "paths", "has_edits"),
    [
        *((failure, [ODD], True) for failure in ("filter", "kill")),
        pytest.param("kill of git", [ODD], True, marks=pytest.mark.slow),
        *(
            pytest.param(failure, WRITTEN, has_edits, marks=pytest.mark.slow)
            for failure in ("full disk", "filter", "kill")
            for has_edits in (False, True)
        ),
    ],
)
def test_a_land_fails_at_each_file(request, tmp_path, failure, paths, has_edits):
    disk = request.getfixturevalue("small_disk") if failure == "full disk" else tmp_path
    scene = Scene(make_repo(disk / "project"), tmp_path)
    repo, ballast = scene.repo, disk / "ballast"
    scene.work_in(scene.worktree)
    status = make_edits(repo) if has_edits else ""
    before = state(repo)
    actions = {"full disk": fill(ballast, 1), "filter": "exit 1", "kill of git": "kill -9 $PPID"}
    for path in paths:
        if failure == "kill":
            scene.kill_at(path)
            assert [p.code for p in scene.team.doctor(fix=True).fixed] == ["unfinished_move"]
        else:
            scene.at(path, actions[failure])
            with raises(4, "git_failed"):
                scene.team.land("ana")
            ballast.unlink(missing_ok=True)
        assert state(repo) == before, path
    if failure == "kill":
        scene.kill_at(paths[-1])
    scene.assert_lands(status.replace("?? new/", "?? new/note"))
    assert (repo / "crlf.txt").read_bytes().endswith(b"\r\n")
    assert not said(scene.events, "warning")


@pytest.mark.slow
def test_a_land_with_ever_more_free_space(small_disk, tmp_path, monkeypatch):
    scene = Scene(make_repo(small_disk / "project"), tmp_path)
    scene.work_in(scene.worktree)
    monkeypatch.setattr("tempfile.tempdir", str(small_disk))
    before = state(scene.repo)
    for free_pages in range(0, 100, 3):
        sh(small_disk, f"set +e; {fill('ballast', free_pages)}")
        with suppress(AgenthomeError):
            scene.team.land("ana")
        (small_disk / "ballast").unlink()
        if git(scene.repo, "rev-parse", "main") == scene.new:
            break
        assert state(scene.repo) == before
    assert 20 < free_pages < 99
    scene.assert_lands()


@pytest.mark.slow
def test_a_filter_that_stays_down_is_not_needed_for_the_old_files(scene):
    before = state(scene.repo)
    offline = scene.repo.with_name("offline")
    git(scene.repo, "config", "filter.trap.smudge", f"[ ! -e {offline} ] && exec {scene.trap} %f")
    scene.at("run", f"touch {offline}")
    with raises(4, "git_failed"):
        scene.team.land("ana")
    assert state(scene.repo) == before


@pytest.mark.parametrize("moment", slow_except(["files", "index", "ref"], "ref"))
def test_a_power_cut_leaves_files_empty_or_cut(scene, moment):
    if moment == "files":
        scene.kill_at("z")
    elif moment == "index":
        scene.kill_before_the_ref_moves()
    else:
        scene.kill_in_hook("post-merge")
    for path, size in {"a": 0, ODD: 4096, "to-file": 101, ".gitattributes": 0}.items():
        os.truncate(scene.repo / path, size)
    (scene.repo / "renamed").write_bytes(bytes(5000))
    assert scene.problems() == ["unfinished_move"]
    scene.assert_lands()
    assert [path.name for path in scene.repo.glob(".git/agenthome/set-aside/*/*")] == ["to-file"]


@pytest.mark.slow
def test_a_power_cut_loses_whole_writes(scene):
    repo = scene.repo
    for name in ("a", "moved"):
        os.link(repo / name, repo.with_name(name))
    scene.kill_in_hook("post-merge")
    sh(repo, "mv ../a ../moved .; rm -r new link")
    (record,) = repo.glob(".git/agenthome/moves/*/move.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"began": 0}))  # Before the boot.
    assert scene.problems() == ["unfinished_move"]
    scene.assert_lands()


@pytest.mark.slow
def test_half_written_settings_do_not_stop_the_repair(scene):
    configure(scene.repo, "lock_timeout = 30")
    git(scene.worktree, "merge", "--no-edit", "main")
    commit(scene.worktree, {"agenthome.toml": "lock_timeout = 31"})
    for repair in (["doctor", "--fix"], ["land", "ana"]):
        scene.kill_at("z")
        os.truncate(scene.repo / "agenthome.toml", 5)
        assert "is unfinished" in cli(scene.repo, "doctor", status=3).stderr
        cli(scene.repo, *repair)
        assert git(scene.repo, "status", "--porcelain") == ""


AFTERWARDS = {
    "an edit of a new file": ("echo mine >> a", "a"),
    "an edit of an old file": ("echo mine >> z", "z"),
    "a file where git had removed one": ("echo mine > run", "run"),
    "a staged edit": ("echo mine > a; git add a", "a"),
    "a file in a new folder": ("echo mine > new/deep/note", "new/deep/note"),
    "a commit": ("echo mine > z; git commit -qm Mine z", "z"),
    "another branch": ("git switch -qc other; echo mine >> mine", "mine"),
}


@pytest.mark.parametrize("case", slow_except(AFTERWARDS, "an edit of a new file"))
def test_what_the_person_does_after_a_kill_is_kept(scene, case):
    repo, (edit, path) = scene.repo, AFTERWARDS[case]
    scene.kill_at("run")
    sh(repo, f"rm .git/index.lock; {edit}")
    edited = (repo / path).read_text()
    assert scene.team.doctor(fix=True).problems == ()
    assert (repo / path).read_text() == edited
    changed = git(repo, "diff", "--name-only", scene.old) + git(repo, "ls-files", "--others")
    assert changed == path
    assert git(repo, "diff", "--cached", "--name-only") == ("a" if "staged" in case else "")


@pytest.mark.slow
def test_half_written_files_that_the_person_staged_are_taken_back(scene):
    before = state(scene.repo)
    scene.kill_at("crlf.txt")
    sh(scene.repo, "rm .git/index.lock; : > a; git add -A")
    scene.team.doctor(fix=True)
    assert state(scene.repo) == before


@pytest.mark.slow
def test_edits_after_a_move_that_git_finished_are_kept(scene):
    scene.kill_in_hook("post-merge")
    write(scene.repo, {"a": "new a\n"})
    (scene.repo / "z").unlink()
    assert scene.problems() == []
    scene.assert_lands("M a\n D z")


@pytest.mark.slow
def test_an_edit_that_git_overwrites_is_set_aside(scene):
    scene.at("a", "echo mine >> z")
    scene.assert_lands()
    (kept,) = scene.repo.glob(".git/agenthome/set-aside/*/z")
    assert kept.read_text().endswith("mine\n") and str(kept.parent) in said(scene.events, "warning")


@pytest.mark.slow
def test_the_lock_of_a_live_git_stays(scene, tmp_path):
    repo, editing, gate = scene.repo, tmp_path / "editing", tmp_path / "gate"
    scene.kill_at("run")
    sh(repo, "rm .git/index.lock; echo edit > mine")
    wait = f"touch {editing}; until [ -e {gate} ]; do sleep 0.05; done; echo Mine > $1"
    editor = f"core.editor={script(tmp_path / 'editor', wait)}"
    with process("git", "-c", editor, "commit", "-q", "mine", cwd=repo) as committing:
        try:
            eventually(editing.exists)
            with raises(4, "unfinished_move", "index.lock", "Commit nothing"):
                scene.team.land("ana")
        finally:
            gate.touch()
        assert committing.wait() == 0
    scene.assert_lands()


@pytest.mark.slow
def test_a_git_that_only_reads_does_not_protect_a_stale_lock(scene):
    scene.kill_before_the_ref_moves()
    with process("git", "cat-file", "--batch", cwd=scene.repo, stdin=-1):
        scene.assert_lands()


def test_doctor_leaves_a_running_move_alone(team, repo, ana, tmp_path):
    commit(ana.worktree, {".gitattributes": "z filter=slow", "a": "x", "z": "x"})
    waiting, gate = slow_filter(repo, tmp_path)
    with begun(repo, "land", "ana") as child:
        eventually(waiting.exists)
        assert team.doctor(fix=True).problems == ()
        child.kill()
        child.join()
        assert team.doctor(fix=True).problems == () and (repo / "a").exists()
        gate.touch()
    assert team.land("ana").paths == ()


def test_work_is_not_left_staged_if_the_person_commits_meanwhile(scene):
    repo = scene.repo
    configure(repo, "[land]\ncheck = 'test $(git rev-list --count --grep=Mine HEAD) = 0'")
    before = tree(repo)
    scene.at("z", "git update-ref HEAD $(git commit-tree -p HEAD -m Mine HEAD^{tree})")
    git(repo, "config", "filter.trap.smudge", f"[ $PWD = {repo} ] && exec {scene.trap} %f; cat")
    with raises(3, "main_is_red"):
        scene.team.land("ana")
    assert tree(repo) == before and git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
def test_a_dry_run_does_not_take_our_files_for_the_persons(scene):
    scene.kill_at("z")
    with raises(3, "unfinished_move", "doctor --fix"):
        scene.team.land("ana", dry_run=True)


@pytest.mark.parametrize("folder", slow_except(["gone/deep", "docs"]))
def test_a_read_only_folder(scene, folder):
    commit(scene.worktree, {"docs/new": "x"})
    (scene.repo / folder).chmod(0o555)
    before = state(scene.repo)
    cli_as_user(scene.repo, "land", "ana", status=4)
    assert state(scene.repo) == before


@pytest.mark.parametrize("index", slow_except(["--no-sparse-index", "--sparse-index"]))
def test_a_sparse_checkout(scene, index):
    git(scene.repo, "sparse-checkout", "set", index, "src")
    before = state(scene.repo)
    scene.kill_before_the_ref_moves()
    scene.team.doctor(fix=True)
    assert state(scene.repo) == before
    scene.assert_lands()


@pytest.mark.slow
def test_main_in_a_linked_worktree_on_another_disk(scene, small_disk):
    git(scene.repo, "switch", "-qc", "other")
    git(scene.repo, "worktree", "add", "-q", small_disk / "main", "main")
    before = state(small_disk / "main")
    scene.kill_at("z")
    scene.team.doctor(fix=True)
    assert state(small_disk / "main") == before
    scene.kill_at("run")
    scene.assert_lands()
    assert git(small_disk / "main", "status", "--porcelain") == ""


@pytest.mark.slow
def test_main_is_checked_out_nowhere(scene, tmp_path):
    git(scene.repo, "switch", "-qc", "other")
    pid, lock = tmp_path / "victim", scene.repo / ".git/refs/heads/main.lock"
    kill = f"until [ -s {pid} ]; do sleep 0.01; done; touch {lock}; kill -9 $(cat {pid}) $PPID"
    with meanwhile(tmp_path, "update-ref", kill), begun(scene.repo, "land", "ana") as child:
        pid.write_text(str(child.pid))
        child.join()
    assert scene.problems() == ["unfinished_move"]
    scene.assert_lands()


@pytest.mark.slow
def test_a_kill_while_a_submodule_moves(scene, tmp_path):
    repo, lib = scene.repo, make_repo(tmp_path / "lib", files={"first": "1", "last": "1"})
    sh(repo, "git submodule -q add ../lib; git commit -qm Lib")
    scene.team.sync("ana")
    commit(lib, {".gitattributes": "last filter=trap", "first": "2", "last": "2"})
    sh(scene.worktree, "git -C lib pull -q origin main; git commit -qam Bump")
    git(repo / "lib", "config", "filter.trap.smudge", f"exec {scene.trap} %f")
    scene.kill_at("last")
    assert scene.problems() == ["unfinished_move"]
    scene.assert_lands()
    assert (repo / "lib/last").read_text() == "2"


@pytest.mark.slow
def test_the_repo_is_moved_after_a_kill(scene):
    before = state(scene.repo)
    scene.kill_at("z")
    moved = shutil.move(scene.repo, scene.repo.with_name("moved"))
    Team.open(moved).doctor(fix=True)
    assert state(moved) == before


def test_the_persons_hooks_still_run(scene):
    script(scene.repo / ".git/hooks/post-merge", "cat z > ../seen")
    scene.assert_lands()
    assert scene.repo.with_name("seen").read_text() == NEW["z"]


@pytest.mark.parametrize("then", slow_except(["sync", "doctor", "land", "assign", "reset"], "sync"))
def test_a_killed_sync(repo, tmp_path, then):
    scene = Scene(repo, tmp_path)
    team, worktree = scene.team, scene.worktree
    scene.work_in(repo)
    scene.kill_at("run", "sync")
    assert scene.problems() == ["unfinished_move"]
    commands = {
        "sync": lambda: team.sync("ana"),
        "doctor": lambda: team.doctor(fix=True),
        "land": lambda: team.land("ana"),
        "assign": lambda: team.assign("ana", "More"),
        "reset": lambda: team.reset_lease("ana"),
    }
    commands[then]()
    assert git(worktree, "status", "--porcelain") == "" and scene.problems() == []
    assert team.sync("ana").after == scene.new


def test_a_failed_pull(repo, tmp_path, elsewhere):
    scene = Scene(repo, tmp_path)
    git(repo, "push", "-q")
    git(elsewhere, "pull", "-q")
    scene.work_in(elsewhere)
    git(elsewhere, "push", "-q")
    make_edits(repo)
    before = tree(repo)
    scene.at("z", "exit 1")
    with raises(4, "git_failed"):
        scene.team.pull()
    assert tree(repo) == before
    assert scene.team.pull().after == scene.new
