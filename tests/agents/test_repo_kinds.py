"""Each kind of repo, through add, commit, retire and restore."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from helpers import (
    as_agent,
    commit,
    git,
    git_version,
    homes_of,
    lacking,
    make_repo,
    need,
    run,
    sh,
    snapshot,
    tree,
    write,
)

from agenthome import Team

# How to turn the plain repo `r` into each kind, as `r` again, and what must hold in a new worktree.
KINDS = {
    "submodules": (
        """git clone -q r inner; git clone -q r dep; git -C dep submodule add -q ../inner inner
        git -C dep commit -qm inner; cd r; git submodule add -q ../dep dep; git commit -qm dep
        git submodule update -q --init --recursive; rm -rf ../dep ../inner""",
        "test -f dep/inner/README.md; git -C dep remote get-url origin | grep -v git.modules",
    ),
    "lfs": (
        """cd r; git lfs install; git lfs track '*.bin'; echo big > a.bin; git add .
        git commit -qm lfs""",
        "grep big a.bin; echo new > b.bin; git add b.bin; git show :b.bin | grep git-lfs",
    ),
    "git-crypt": (
        """cd r; git-crypt init; echo 'key filter=git-crypt diff=git-crypt' > .gitattributes
        echo plain > key; git add .; git commit -qm crypt""",
        "grep plain key",
    ),
    "sparse": ("git -C r sparse-checkout set src", "test -d src; test ! -e docs"),
    "sparse index": ("git -C r sparse-checkout set --sparse-index src", "test ! -e docs"),
    "shallow": (
        'mv r o; git -C o commit -q --allow-empty -m 2; git clone -q --depth 1 "file://$PWD/o" r',
        "",
    ),
    "partial": (
        "mv r o; git -C o config uploadpack.allowFilter 1\n"
        'git clone -q --filter=blob:none "file://$PWD/o" r',
        "",
    ),
    "bare": ("mv r o; git clone -q --bare o r", ""),
    "bare behind a .git file": (
        "mv r o; git clone -q --bare o r/.bare; echo 'gitdir: .bare' > r/.git",
        "",
    ),
    "itself a submodule": (
        "mv r o; git init -q s; git -C s submodule add -q ../o sub; ln -s s/sub r",
        "",
    ),
    "separate git dir": ("git -C r init -q --separate-git-dir ../elsewhere", ""),
    "sha-256": (
        "cd r; rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm 1",
        "",
    ),
    "reftable": (
        "cd r; rm -rf .git; git init -q --ref-format=reftable; git add .; git commit -qm 1",
        "",
    ),
    "index v4": ("cd r; git config index.version 4; git update-index --index-version 4", ""),
    "split index": ("cd r; git config core.splitIndex true; git update-index --split-index", ""),
    "relative worktree paths": ("git -C r config worktree.useRelativePaths true", ""),
    "any main branch": ("git -C r branch -m release/é", ""),
    "detached main": ("git -C r switch -q --detach", ""),
    "dirty main": ("cd r; echo x > README.md; echo y > new; git add new", "grep hello README.md"),
    "tags named like branches": (
        "cd r; git tag cora; git tag main; echo x > later; git add .; git commit -qm 2",
        "test -f later",
    ),
    "odd path": (
        r"""odd=$(printf 'a b"c'"'"'$HOME`x`\\[*]#;\351'); mv r "$odd"; ln -s "$odd" r""",
        "",
    ),
    "linked path": ("mkdir real; mv r real; ln -s real/r r", ""),
}


def life_cycle(start, check=""):
    team = Team.open(start)
    cora = team.add("cora", "coordinator")
    assert git(cora.worktree, "status", "--porcelain") == ""
    sh(cora.worktree, check)
    assert Team.open(cora.worktree).whoami().name == "cora"
    work = "echo new > src/new; git add src; git commit -qm new; echo x >> src/app.py"
    as_agent(team, "cora", work)
    assert git(cora.worktree, "log", "-1", "--format=%an") == "cora"
    main = git(cora.worktree, "config", "agenthome.main")
    assert (
        "may not" in sh(cora.worktree, f"git update-ref refs/heads/{main} HEAD", status=128).stderr
    )
    assert [(a.state, a.ahead, a.changed) for a in team.agents()] == [("ready", 1, 1)]
    before = snapshot(cora)
    assert team.retire("cora", force=True).branch_kept and not cora.home.exists()
    git(start, "gc", "--prune=now")
    assert snapshot(team.restore("cora")) == before
    assert team.doctor().problems == ()
    return cora


# With these, a worktree that was checked out somewhere else and then moved could differ.
WITH_SPARE = ("submodules", "git-crypt", "sparse index", "relative worktree paths", "bare")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "spares"), [*((kind, 0) for kind in KINDS), *((kind, 1) for kind in WITH_SPARE)]
)
def test_a_kind_of_repo(tmp_path, kind, spares):
    need(*{"lfs": ["git-lfs"], "git-crypt": ["git-crypt"]}.get(kind, []))
    if kind == "reftable" and git_version() < (2, 45):
        pytest.skip("this git has no reftable; CI also runs one that has")
    make, check = KINDS[kind]
    start = make_repo(tmp_path / "r")
    sh(tmp_path, make)
    is_bare = kind.startswith("bare")
    before = is_bare or (git(start, "status", "--porcelain"), tree(start, skip=(".git",)))
    Team.open(start).fill_spares(spares)
    cora = life_cycle(start, check)
    is_beside = cora.home == homes_of(start.resolve()) / "cora"
    assert is_beside == (kind != "itself a submodule")
    if is_bare:
        assert cora.work_main is None
    else:
        assert cora.work_main.resolve() == start.resolve()
        assert (git(start, "status", "--porcelain"), tree(start, skip=(".git",))) == before


def test_homes_on_another_filesystem(repo):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == repo.stat().st_dev:
        lacking("there is no second filesystem")
    homes = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        commit(repo, {"agenthome.toml": f'homes_dir = "{homes}"'})
        assert life_cycle(repo).home == homes / "cora"
        Team.open(repo).retire("cora", force=True)
        assert os.listdir(homes) == [".agenthome"]  # The note of whose homes go here.
    finally:
        shutil.rmtree(homes)


def test_an_inherited_git_dir(repo, tmp_path):
    other = make_repo(tmp_path / "other")
    before = tree(other, skip=())
    env = {"GIT_DIR": ".git", "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": ".git/index"}
    env = {**os.environ, **{name: str(other / path) for name, path in env.items()}}
    run(repo, "agenthome", "team", "add", "ana", env=env)
    worktree = Team.open(repo).path("ana")
    tip = commit(worktree, {"new": "x"})
    write(worktree, {"loose": "x"})
    sh(repo, "agenthome team retire ana --force; agenthome team restore ana", env=env)
    assert git(worktree, "rev-parse", "HEAD") == tip and (worktree / "loose").exists()
    assert tree(other, skip=()) == before
