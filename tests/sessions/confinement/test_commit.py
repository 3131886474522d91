"""`land --commit` for an agent that ran confined."""

from helpers import git, script, sh


def test_the_agents_hook_stays_in_the_sandbox(team, repo, confined):
    script(repo / "hooks/pre-commit", "true")
    sh(repo, "git add hooks; git commit -qm Hooks; git config core.hooksPath hooks")
    hook = f"echo ran > \\$AGENTHOME_HOME/scratch/hook; touch {repo}/escaped || true"
    confined(f'cd "$AGENTHOME_WORKTREE"; echo x > a; echo "{hook}" >> hooks/pre-commit')
    assert team.land("ana", commit=True).paths == ("a", "hooks/pre-commit")
    assert (team.path("ana", home=True) / "scratch/hook").exists()
    assert not (repo / "escaped").exists() and git(repo, "log", "-1", "--format=%an") == "ana"
