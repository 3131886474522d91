from helpers import (
    cli_json,
    commit,
    git,
    raises,
    snapshot,
    write,
)


def test_sync(team, repo, ana):
    main = commit(repo, {"one": "1"})
    assert team.sync("ana").after == main
    commit(ana.worktree, {"README.md": "ana"})
    commit(repo, {"two": "2"})
    write(ana.worktree, {"src/app.py": "uncommitted"})
    assert team.sync("ana").paths == ("two",) and team.sync("ana").paths == ()
    assert git(ana.worktree, "status", "--porcelain") == "M src/app.py"
    commit(repo, {"src/app.py": "main"})
    before = snapshot(ana)
    with raises(3, "overlap", "src/app.py"):
        team.sync("ana")
    commit(repo, {"README.md": "main"})
    assert cli_json(repo, "sync", "ana", status=1)["paths"] == ["README.md"]
    assert snapshot(ana) == before
