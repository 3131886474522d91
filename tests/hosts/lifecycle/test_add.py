import json

import pytest
from helpers import as_agent, assert_only, commit, configure, git, raises, write

from agenthome import Team

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


def test_a_failed_setup_can_be_fixed_and_a_refused_add_leaves_nothing(team, repo, use, out):
    (box,) = use("hooks.identity_create = 'false'", box="ssh")
    with raises(4, "hook_failed", "on box", "Nothing of ana is left"):
        team.add("ana", host="box")
    assert box.made() == []
    assert_only(repo)
    use("""hooks.setup = 'test -n "$KEY"'""", box="ssh")
    with raises(4, "hook_failed", "box:/home/agent/"):
        team.add("ana", host="box")
    team.set_secret("ana", "KEY", "a-made-up-key")
    assert team.add("ana").state == "ready"
    team.remove_secret("ana", "KEY")
    assert out("echo ${KEY:-none}") == "none\n"


def test_refresh_sends_the_role_and_the_included_files(team, repo, box, out):
    role = team.new_blueprint("own") / "profiles/developer"
    commit(repo, {".worktreeinclude": "*.log\n*.toml\n"})
    write(repo, {"old.log": "one", "gone.log": "x"})
    team.add("ana", "own/developer", host="box")
    write(role, {"instructions.md": "Be brief.", "skills/catch-up/notes.txt": "skill"})
    write(
        role, {"profile.toml": 'description = "x"\ntracks_main = false\nallowed_write = ["docs/"]'}
    )
    write(repo, {"old.log": "second"})
    (repo / "gone.log").unlink()
    assert team.refresh(dry_run=True)[0].steps and out("cat old.log") == "one"
    assert list(box.folder.glob("home/**/repo/gone.log"))
    team.refresh()
    assert not list(box.folder.glob("home/**/repo/gone.log"))
    seen = out("cat old.log ../.agents/skills/catch-up/notes.txt; head -1 ../AGENTS.md")
    assert seen == "secondskillBe brief.\n" and team.refresh()[0].steps == ()
    out("date >> README.md; git commit -qnam outside")
    with raises(1, "lease_broken"):
        team.land("ana")
    team.add("bob", host="box")
    assert out("ls *.log; git status --porcelain", "bob") == "old.log\n"


def test_a_team_that_was_moved_or_lost_its_settings_still_has_its_agents(team, repo, box, tmp_path):
    git(repo, "remote", "add", "origin", "https://git.example.invalid/project")
    team.add("ana", host="box", start=True)
    repo = repo.rename(tmp_path / "moved")
    team = Team.open(repo)
    assert team.doctor(fix=True).ok
    assert as_agent(team, "ana", "cat README.md; git remote").stdout == "hello\n"
    assert json.loads((repo / ".git/agenthome/agents/ana.json").read_text())["format"] == 2

    configure(repo, "setup_inputs = ['x']\nhooks.setup = 'touch ran'", trust=False)
    with raises(3, "untrusted"):
        team.sync("ana")
    assert [(host.name, host.configured) for host in team.hosts()] == [("box", False)]
    write(repo, {"agenthome.toml": "not toml"})
    assert [agent.running for agent in team.down()] == [False]
