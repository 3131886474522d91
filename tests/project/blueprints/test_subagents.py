from helpers import raises, said, saved_forms, write

AUDITOR = """\
---
name: auditor
description: Use it when: the café's code changes.
tools:Read, Grep
color: red
---
Audit the change.
"""


def test_a_subagent_file_is_a_profile(team, repo, events):
    content = saved_forms(AUDITOR)["powershell"]
    write(repo, {".claude/agents/any-name.md": content, ".claude/agents/README.md": "Not one."})
    ana = team.add("ana", "auditor")
    assert not ana.tracks_main and (ana.home / "AGENTS.md").read_text().startswith("Audit the")
    assert "sets `tools`, which agenthome does not apply" in said(events, "warning")
    write(repo, {".claude/agents/any-name.md": AUDITOR.replace("color: red", "tracks_main: true")})
    assert team.refresh()[0].tracks_main and team.add("ana", "auditor").steps == ()


def test_a_built_in_profile_wins_unless_the_folder_is_named(team, repo, events):
    write(
        repo, {".claude/agents/reviewer.md": "---\ndescription: x\nallowed_write: []\n---\nMine."}
    )
    agents = team.add_many(["ana@reviewer", "bob@.claude/agents/reviewer"], dry_run=True)
    assert [agent.tracks_main for agent in agents] == [True, False]
    assert "ana@.claude/agents/reviewer" in said(events, "warning")


def test_a_bad_subagent_file_is_named(team, repo):
    write(repo, {".claude/agents/auditor.md": "---\ndescription: x\ntracks_main: perhaps\n---\n"})
    write(repo, {".claude/agents/good.md": "---\ndescription: x\nsandbox: true\n---\n"})
    assert team.add("ana", "good", dry_run=True).sandbox
    with raises(2, "invalid_file", "auditor.md", "'tracks_main' must be true or false"):
        team.add("ana", "auditor")
    with raises(2, "unknown_profile", "developer"):
        team.add("ana", "develper")
