"""What every site must do: this machine, and a real sshd, podman and Kubernetes.

An add on a host is slow, so one agent goes through all the stages.
"""

from contextlib import suppress
from pathlib import Path

import pytest
from helpers import (
    brief,
    cli,
    cli_json,
    commit,
    eventually,
    git,
    listed,
    make_repo,
    need,
    raises,
    sh,
    write,
)
from host_servers import ENGINES

from agenthome import Team

UNSAVED_WORK = """
git switch -qc side; echo side > side.txt; git add .; git commit -qm side; git switch -q -
echo stashed >> README.md; git stash -q
echo mine > src/app.py; git commit -qam mine
git rebase main > /dev/null 2>&1 && exit 1
echo staged > staged.txt; git add staged.txt
echo ignored > run.log; echo loose > loose.sh; chmod 750 loose.sh; ln -s loose.sh link
echo finding > ../reports/a.md
"""
WHAT_IT_HAS = """
git status --porcelain --ignored --branch; git ls-files --stage; git rev-parse HEAD REBASE_HEAD
cat run.log .env src/app.py ../reports/a.md; stat -c %a loose.sh
readlink link
"""
IN_ITS_REPO = "git rev-parse side; git stash list --format=%H"

DELIVER = "git add .; git commit -qm new; echo why > ../reports/why.md; agenthome task done"


class Journey:
    """Each stage begins where the one before it left the agent."""

    def __init__(self, repo, out, server=None):
        self.repo, self.team, self.out, self.server = repo, Team.open(repo), out, server
        self.host = "there" if server else None

    def now(self):
        return listed(self.team, "ana")

    def interrupted(self, action):
        """Interrupt each step of an action once, and run it again until it is done."""
        steps = set()

        def interrupt(event):
            if event.kind == "step" and "Pod" not in event.message and event.message not in steps:
                steps.add(event.message)
                raise KeyboardInterrupt

        while True:
            with suppress(KeyboardInterrupt):
                result = action(Team.open(self.repo, progress=interrupt))
                assert len(steps) > 3
                return result

    def add(self):
        commit(self.repo, {".worktreeinclude": ".env\n"})
        write(self.repo, {".env": "included\n", "lead.log": "not included"})
        self.ana = self.interrupted(lambda team: team.add("ana", host=self.host))
        assert (self.ana.host, self.ana.state) == (self.host, "ready")
        assert self.ana.worktree.exists() == (self.host is None)

    def exec(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LEADS_TOKEN", "for-the-lead-alone")
            seen = self.out("""
                pwd; cat .env; ls *.log || echo ${LEADS_TOKEN:-none}
                git update-ref refs/heads/main HEAD~ || echo guarded
            """)
        assert seen.split() == [str(self.ana.worktree), "included", "none", "guarded"]

    def assign_block_and_answer(self):
        outputs = ["worktree/new.txt", "reports/why.md"]
        self.team.assign("ana", "Add a file", outputs=outputs, checks=["grep -q right new.txt"])
        self.out("grep -q 'Add a file' ../TASK.md; agenthome task block --reason Which")
        assert self.team.wait(["ana"], timeout=60).blocked == ("ana",)
        assert self.team.send("ana", "This $(one)").status == "queued"
        assert self.now().task == "assigned"

    def fail_a_check(self):
        seen = self.out(f"cat ../messages/*; echo wrong > new.txt; {DELIVER}")
        assert seen.startswith("This $(one)")
        assert self.team.wait(["ana"], timeout=60).delivered == ("ana",)
        with raises(1, "task_failed", "grep") as failed:
            self.team.land("ana")
        assert "grep -q right" in failed.value.details["report"].read_text()
        assert "Your last delivery failed" in brief(self.ana)

    def verify_and_go_stale(self):
        self.out(f"echo right > new.txt; {DELIVER}")
        assert self.team.verify("ana").ok and self.now().task == "verified"
        assert "Your last delivery failed" not in brief(self.ana)
        self.out("echo mine > README.md")
        commit(self.repo, {"README.md": "the lead's\n"})
        now = self.now()
        assert (now.task, now.changed, now.ahead, now.behind) == ("stale", 1, 2, 1)
        (conflict,) = self.team.conflicts()
        assert (conflict.between, conflict.paths) == (("ana", "main"), ("README.md",))

    def sync_and_land(self):
        self.out("git checkout -q README.md")
        assert self.team.sync("ana").paths == ("README.md",)
        assert "+right" in self.team.diff("ana").patch
        landed = self.team.land("ana", squash=True)
        assert landed.paths == ("new.txt",)
        assert landed.evidence == ("tested" if self.host else "untested")
        assert git(self.repo, "log", "-1", "--format=%an") == "ana"
        assert (self.ana.home / "reports/why.md").read_text() == "why\n"
        assert [task.state for task in self.team.tasks()] == ["landed"]
        assert [event.kind for event in self.team.events("ana")] == [
            *("added", "assigned", "blocked", "messaged", "delivered", "failed"),
            *("delivered", "verified", "synced", "verified", "landed"),
        ]

    def refresh_and_reset(self):
        write(self.repo, {".env": "changed\n"})
        assert self.team.refresh()[0].steps
        made = self.out("grep -q changed .env; git commit -qm x --allow-empty; git rev-parse HEAD")
        reset = self.team.reset_lease("ana")
        assert (reset.commit, reset.base) == (made.strip(), git(self.repo, "rev-parse", "ana"))
        sh(self.repo, "\n".join(reset.recover))
        assert git(self.repo, "branch", "--contains", reset.commit)

    def rewind(self):
        self.out("""echo lost > "$(printf 'odd\\377')"; git clean -fq""")
        assert self.team.checkpoints("ana")[0].paths == ("odd\udcff",)
        saved = self.team.rewind("ana").saved
        assert self.out("cat odd*") == "lost\n"
        self.team.rewind("ana", saved)
        assert self.team.events("ana")[-1].kind == "rewound"

    def up_and_down(self):
        team, server = self.team, self.server
        team.set_secret("ana", "API_KEY", "a-made-up-value")
        assert [agent.running for agent in team.up()] == [True]
        self.out("echo kept > run.log; git commit -q --allow-empty -m work")
        assert eventually(lambda: team.logs("ana"))

        assert [agent.running for agent in team.down()] == [False]
        assert git(self.repo, "log", "-1", "--format=%s", "ana") == "work"
        assert team.logs("ana") and self.now().activity == "stopped"
        assert team.diff("ana").paths == () and team.doctor().ok and team.down()[0].steps == ()
        assert not server or server.kind == "ssh" or not server.is_running()

        script = "cat run.log -; echo $API_KEY; exit 7"
        ran = cli(self.repo, "exec", "ana", "--", "sh", "-c", script, input="in\n", status=7)
        assert ran.stdout == "kept\nin\na-made-up-value\n"
        assert "a-made-up-value" not in " ".join(team.command("ana", ["true"]).argv)

    def retire_and_restore(self):
        team = self.team
        team.assign("ana", "Go on")
        commit(self.repo, {"src/app.py": "the lead's\n"})
        before = self.out(UNSAVED_WORK + WHAT_IT_HAS + IN_ITS_REPO)
        with raises(3, "paused_operation", "rebase"):
            team.retire("ana")
        assert self.interrupted(lambda team: team.retire("ana", force=True)).branch_kept
        assert not (self.server and self.server.made())

        git(self.repo, "gc", "-q", "--prune=now")
        assert self.interrupted(lambda team: team.restore("ana")).host == self.host
        assert self.out(WHAT_IT_HAS + IN_ITS_REPO) == before and self.now().task == "assigned"
        self.out("echo both > src/app.py; git add src; GIT_EDITOR=true git rebase --continue")
        assert team.doctor().problems == ()
        assert "before lease reset" in [c.reason for c in team.checkpoints("ana")]

    def lose_the_workspace(self):
        self.server.destroy(self.server.made()[0])
        for action in (self.team.up, lambda: self.team.retire("ana", force=True)):
            with raises(3, "workspace_missing", "write-off there ana"):
                action()
        assert self.now().activity == "unknown" and self.server.made() == []

    def work(self):
        self.assign_block_and_answer()
        self.fail_a_check()
        self.verify_and_go_stale()
        self.sync_and_land()
        self.refresh_and_reset()
        self.rewind()


def test_an_agent_works_on_this_machine(repo, out):
    journey = Journey(repo, out)
    journey.add()
    journey.exec()
    journey.work()
    journey.retire_and_restore()


@pytest.mark.slow
def test_an_agent_goes_up_and_down_on_this_machine(repo, use, out):
    need("tmux")
    use()
    journey = Journey(repo, out)
    journey.add()
    journey.up_and_down()


@pytest.mark.slow
@pytest.mark.hosts
@pytest.mark.parametrize("kind", ["kubernetes", *ENGINES, "ssh"])
def test_an_agent_works_on_a_host(repo, use, out, kind):
    only_there = f"land.check = 'test -e new.txt -a $HOME != {Path.home()}'"
    journey = Journey(repo, out, *use(only_there, there=kind))
    journey.add()
    journey.exec()
    journey.work()
    journey.up_and_down()
    journey.retire_and_restore()
    if kind == "kubernetes":  # Containers have a test of their own for this.
        journey.lose_the_workspace()


@pytest.mark.slow
@pytest.mark.hosts
def test_a_home_that_was_deleted_on_a_host_is_rebuilt(team, box, out):
    team.add("ana", host="box")
    out('echo work > new; git clean -f nothing; rm -rf "$AGENTHOME_HOME"')
    assert team.doctor(fix=True).problems == ()
    assert out("cat new") == "work\n"


@pytest.mark.slow
@pytest.mark.hosts
def test_an_agent_moves_between_sites_with_all_its_work(team, repo, box, out, tmp_path):
    library = make_repo(tmp_path / "library", files={"lib.txt": "lib\n"})
    sh(repo, f"git submodule -q add {library} vendor/lib")
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "included\n"})
    team.add("ana", host="box")
    commit(repo, {"src/app.py": "the lead's\n"})
    out(f"{UNSAVED_WORK}echo edit >> vendor/lib/lib.txt")
    everything = f"{WHAT_IT_HAS}{IN_ITS_REPO}; git -C vendor/lib diff"
    before = out(everything)
    assert before.endswith("+edit\n")

    team.retire("ana", force=True)
    ana = team.restore("ana", host="local")
    assert (ana.host, box.made(), out(everything)) == (None, [], before)
    assert str(ana.worktree) in (ana.home / "AGENTS.md").read_text()

    team.retire("ana", force=True)
    restored = cli_json(repo, "team", "restore", "ana", "--host", "box")
    assert restored["agents"][0]["host"] == "box" and before.startswith(out(WHAT_IT_HAS))
