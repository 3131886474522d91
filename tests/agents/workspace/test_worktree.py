"""A `core.worktree` that points an agent's git at the main checkout."""

from helpers import (
    commit,
    git,
    raises,
    sh,
    write,
)

MISDIRECT = 'git config core.worktree "$PWD"; git config extensions.worktreeConfig true'


COMMANDS = {
    "add": lambda team: team.add("bob"),
    "spares": lambda team: team.fill_spares(3),
    "restore": lambda team: team.restore("old"),
    "reset": lambda team: team.reset_lease("ana"),
    "sync": lambda team: team.sync("ana"),
    "land": lambda team: team.land("ana"),
    "exec": lambda team: team.command("ana", ["true"]),
}


def test_no_command_writes_where_git_means_another_folder(team, repo, ana):
    team.add("old")
    team.retire("old")
    team.fill_spares(1)
    commit(repo, {"README.md": "newer"})
    write(repo, {"README.md": "my edit"})
    sh(repo, MISDIRECT)
    for name, command in COMMANDS.items():
        with raises(3, "worktree_misdirected", "core.worktree"):
            command(team)
        assert git(repo, "status", "--porcelain") == "M README.md", name
        assert (repo / "README.md").read_text() == "my edit", name
    assert "worktree_misdirected" in [problem.code for problem in team.doctor().problems]


def test_a_misdirected_agent_is_retired_with_its_own_files(team, repo, ana):
    write(ana.worktree, {"README.md": "ana's edit"})
    sh(repo, MISDIRECT)
    team.retire("ana", force=True)
    git(repo, "config", "--unset", "core.worktree")
    assert (team.restore("ana").worktree / "README.md").read_text() == "ana's edit"
