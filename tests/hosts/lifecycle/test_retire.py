"""An agent can leave its host in any state, and a command can fail at any point."""

import json

import pytest
from helpers import commit, git, listed, raises, run, said, write

from agenthome import Team
from agenthome.hosts.link import channel

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


@pytest.mark.parametrize("kind", ["ssh", "podman"])
def test_a_link_that_is_cut_during_add_or_retire_loses_nothing(team, repo, use, kind, out):
    hook = "echo cut here; sleep 2; echo ran >> ../scratch/$0"
    (host,) = use(f"hooks.setup = '{hook}.setup'\nhooks.teardown = '{hook}.teardown'", there=kind)
    cutting = Team.open(repo, progress=lambda event: event.message == "cut here" and host.cut())

    def lose_the_link(action, *words):
        with pytest.MonkeyPatch.context() as patch, raises(4, "link_lost", *words):
            patch.setattr(channel, "TIMEOUTS", channel.TIMEOUTS.replace(in_silence=5))
            action()
        host.heal()

    lose_the_link(lambda: cutting.add("ana", host="there"), "ana is incomplete")
    assert team.add("ana").state == "ready"
    assert out("cat ../scratch/*.setup; echo unsaved > run.log") == "ran\n"

    lose_the_link(lambda: cutting.retire("ana", force=True))
    assert host.made() and listed(team, "ana").state == "incomplete"
    team.retire("ana")
    assert host.made() == []
    assert (team.restore("ana", host="local").worktree / "run.log").read_text() == "unsaved\n"


def test_nothing_is_deleted_if_the_archive_does_not_arrive_whole(repo, box):
    def damage(event):
        if event.message.startswith("fetch worktree.tar"):
            (tar,) = box.folder.glob("home/**/archives/*/worktree.tar")
            with tar.open("r+b") as file:
                file.seek(2000)
                file.write(b"damage")

    team = Team.open(repo, progress=damage)
    team.add("ana", host="box")
    with raises(4, "damaged_archive", "worktree.tar"):
        team.retire("ana")
    assert any(made.endswith("homes/ana") for made in box.made())


def test_an_older_copy_of_a_workspace_is_refused_but_a_pruned_one_is_not(
    team, repo, box, out, events
):
    team.add("ana", host="box")
    out("git commit -q --allow-empty -m first")
    out("""
        old=$(git rev-parse HEAD); git commit -q --allow-empty --amend -m second
        /usr/bin/git reflog expire --expire=now --all; /usr/bin/git gc -q --prune=now
        ! git cat-file -e $old
    """)
    assert listed(team, "ana").problem is None

    on_host = [box.bin / "ssh", "box", "cd .local/share/agenthome;"]
    run("/", *on_host, "cp -a teams old")
    newer = out("git commit -q --allow-empty -m newer; git rev-parse HEAD").strip()
    team.diff("ana")
    run("/", *on_host, "rm -rf teams; mv old teams")
    for action in (team.up, lambda: team.retire("ana")):
        with raises(3, "workspace_changed", newer[:10]):
            action()
    team.retire("ana", force=True)
    git(repo, "reflog", "expire", "--expire=now", "--all")
    assert newer[:10] in said(events, "warning")
    assert git(repo, "for-each-ref", "--contains", newer, "refs/agenthome/archives")


def test_an_agent_takes_only_its_own_from_a_host_that_it_shares(team, repo, box, out, events):
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "included"})
    team.add_many(["ana", "bob", "cy"], host="box")
    work = """
        git switch -qc $AGENTHOME_NAME-side; git commit -q --allow-empty -m side; git switch -q -
        echo stashed >> README.md; git stash -qm $AGENTHOME_NAME
    """
    out(f'{work}echo precious > "$(git rev-parse --git-common-dir)/../work.txt"', "bob")
    out(f"{work}/usr/bin/git tag main ana-side")
    (file,) = box.folder.glob("home/**/agenthome/agents/ana.json")
    record = json.loads(file.read_text())
    record["managed"]["../../../README.md"] = "changed"
    file.write_text(json.dumps(record))

    team.retire_all(force=True)
    assert box.made() == [] and list(box.folder.glob("home/**/repo/work.txt"))
    team.restore("ana", host="local")
    assert git(repo, "branch", "--list", "*-side", "--format=%(refname:short)") == "ana-side"
    assert (git(repo, "stash", "list", "--format=%an"), git(repo, "tag")) == ("ana", "")
    assert "refs/heads/ana-side" in said(events, "note")
    assert git(repo, "status", "--porcelain") == ""


def test_a_finished_agent_is_stopped_there_and_an_uninstall_clears_the_host(team, repo, box, out):
    team.add("ana", host="box", start=True)
    team.assign("ana", "Do it")
    out("echo x > new; git add new; git commit -qm work; agenthome task done")
    with raises(3, "in_use", "not on main"):
        team.retire("ana")
    team.land("ana")
    assert team.retire("ana").branch_kept is False

    team.add("bob", host="box")
    out("echo unsaved > loose", "bob")
    assert "bob: 1 uncommitted file (loose)" in team.uninstall(purge=True, dry_run=True).lost
    assert list(box.folder.glob("home/**/teams/*"))
    team.uninstall()
    assert not list(box.folder.glob("home/**/teams/*"))
    team.restore("bob")
    assert out("cat loose", "bob") == "unsaved\n"
