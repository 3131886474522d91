import pytest
from helpers import commit, git, write

from agenthome.project.toolchains import detect

NPM = {"package.json": '{"scripts": {"test": "mocha"}}'}


def has_tests(repo):
    return any(toolchain.has_tests for toolchain in detect.find_in_commit(repo / ".git", "HEAD"))


def test_only_the_commit_is_read(repo):
    commit(repo, NPM)
    in_checkout = detect.find(repo)
    write(repo, {"package.json": "{}", "go.mod": "module a"})
    git(repo, "add", "-A")
    assert detect.find_in_commit(repo, "HEAD") == in_checkout and has_tests(repo)


@pytest.mark.parametrize("broken", ["{", "[]", b"\0\1\2", "[" * 100_000], ids=range(4))
def test_a_broken_manifest_hides_no_other_tests(repo, broken):
    names = ("package.json", "pyproject.toml", "Cargo.toml", "pnpm-workspace.yaml", "Makefile")
    commit(repo, {**dict.fromkeys(names, broken), "go.mod": "module a"})
    assert not has_tests(repo)
    commit(repo, {"a_test.go": ""})
    assert has_tests(repo)


def test_a_link_is_followed_inside_the_commit(repo):
    (repo / "package.json").symlink_to("config/npm.json")
    (repo / "Cargo.toml").symlink_to("Cargo.toml")
    git(repo, "add", "-A")
    commit(repo, {"config/npm.json": NPM["package.json"]})
    assert has_tests(repo)


def test_a_syntax_error_does_not_hide_a_test_script(repo):
    commit(repo, {"package.json": '{"scripts": {"test": "mocha",}}'})
    assert has_tests(repo)
