from helpers import (
    cli,
    cli_json,
    commit,
    sh,
    snapshot,
    tree,
    write,
)


def test_conflicts_are_real_ones_and_touch_nothing(team, repo):
    ana, bob, cy, dee = team.add_many(["ana", "bob", "cy", "dee"])
    assert cli(repo, "conflicts").stdout == "No conflicts.\n"
    commit(ana.worktree, {"src/app.py": "ana\ntwo\nthree\n", "thing": "a file"})
    write(bob.worktree, {"src/app.py": "bob-uncommitted\ntwo\nthree\n"})
    commit(cy.worktree, {"src/app.py": "one\ntwo\ncy\n"})
    write(dee.worktree, {"thing/inside": "a folder"})
    (dee.worktree / "README.md").unlink()
    commit(repo, {"README.md": "main"})
    before = [snapshot(agent) for agent in (ana, bob, cy, dee)], tree(repo / ".git/objects")
    found = cli_json(repo, "conflicts", status=1)["conflicts"]
    assert [(c["between"], [path.split("~")[0] for path in c["paths"]]) for c in found] == [
        (["ana", "bob"], ["src/app.py"]),
        (["ana", "dee"], ["thing"]),
        (["dee", "main"], ["README.md"]),
    ]
    assert (
        [snapshot(agent) for agent in (ana, bob, cy, dee)],
        tree(repo / ".git/objects"),
    ) == before


def test_only_pairs_that_share_a_path_are_merged(team, tmp_path, monkeypatch):
    for number, agent in enumerate(team.add_many(["a", "b", "c", "d"])):
        commit(agent.worktree, {f"src/file{min(number, 2)}": "same"})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert team.conflicts() == []
    assert (tmp_path / "trace").read_text().count("built-in: git merge-tree") == 1


def test_a_renamed_folder_conflicts_with_a_file_added_to_it(team):
    ana, bob = team.add_many(["ana", "bob"])
    sh(ana.worktree, "git mv docs manual; git commit -m moved")
    write(bob.worktree, {"docs/new.md": "x"})
    assert [conflict.between for conflict in team.conflicts()] == [("ana", "bob")]
