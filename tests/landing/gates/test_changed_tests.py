"""Work that changes tests must pass main's as well, or be approved."""

import json
import os
import pwd

import pytest
from helpers import brief, cli, commit, configure, deliver, git, need, raises, said

TEST = "grep -q one src/app.py\n"
EACH_TEST = 'for t in tests/test_*.sh; do sh -e "$t" || exit; done'
BROKEN = {"src/app.py": "broken\n"}


def project(repo, files, check=EACH_TEST, more=""):
    commit(repo, files)
    configure(repo, f"[land]\ncheck = '''{check}'''\n{more}")


@pytest.fixture
def ana(team, repo):
    project(repo, {"tests/test_app.sh": TEST, "tests/test_lib.sh": "true\n"})
    return team.add("ana")


def test_a_weakened_test_needs_an_approval_of_that_commit(team, repo, ana):
    deliver(team, "ana", {**BROKEN, "tests/test_app.sh": "true\n"}, "Work")
    before = git(repo, "rev-parse", "main"), brief(ana)
    with raises(1, "tests_changed", "tests/test_app.sh", "review approve ana") as caught:
        team.land("ana")
    assert caught.value.details["tests"] == ("tests/test_app.sh",)
    assert (git(repo, "rev-parse", "main"), brief(ana)) == before

    bob = team.add("bob", "reviewer")
    team.request_review("ana", "bob")
    assert "tests/test_app.sh" in brief(bob)
    team.approve("ana")
    deliver(team, "ana", {"src/lib.py": "more\n"})
    with raises(1, "tests_changed"):
        team.land("ana")
    team.approve("ana")
    assert team.land("ana").evidence == "tested"


@pytest.mark.parametrize("how", ["rm tests/test_app.sh", "mv tests/test_app.sh tests/later.sh"])
def test_a_test_that_is_deleted_or_moved_out_of_the_way_counts(team, ana, how):
    git(ana.worktree, *how.split())
    commit(ana.worktree, BROKEN)
    with raises(1, "tests_changed", "tests/test_app.sh"):
        team.land("ana")


def test_submit_has_the_same_gate(team, ana, origin):
    commit(ana.worktree, {**BROKEN, "tests/test_app.sh": "true\n"})
    with raises(1, "tests_changed", "Nothing was pushed"):
        team.submit("ana")
    assert git(origin, "rev-list", "--all", "--not", "main") == ""


def test_new_tests_and_mains_own_changes_cost_no_second_check(team, repo, ana, events):
    commit(repo, {"tests/test_app.sh": "true\n"})
    commit(ana.worktree, {**BROKEN, "tests/test_new.sh": "grep -q broken src/app.py\n"})
    assert team.land("ana").evidence == "tested"
    assert said(events, "step").count("run land.check") == 1


def test_an_edit_that_mains_tests_still_pass_needs_nothing(team, repo, ana, events):
    work = {
        "tests/test_lib.sh": "helper() { true; }\n",
        "tests/test_new.sh": ". tests/test_lib.sh; helper\n",  # It fails with main's test_lib.sh.
    }
    made = commit(ana.worktree, work)
    assert team.land("ana").after == made
    assert said(events, "step").count("run land.check") == 2


def test_in_a_batch_only_the_one_that_weakened_a_test_is_held(team, repo, ana):
    commit(ana.worktree, {**BROKEN, "tests/test_app.sh": "true\n"})
    for name in ("bob", "cora"):
        commit(team.add(name).worktree, {f"{name}.txt": "new\n"})
    batch = team.land_many(["bob", "ana", "cora"])
    assert batch.landed == ("bob", "cora")
    assert [(failure.agent, failure.code) for failure in batch.failed] == [("ana", "tests_changed")]


def test_the_files_that_say_how_tests_run_count(team, repo):
    mains = {"ci.sh": TEST, "app.snap": "one", "Makefile": f"ci:\n\t{TEST}"}
    edited = {"ci.sh": "true\n", "app.snap": "broken", "Makefile": "ci:\n\ttrue\n"}
    added = {
        "conftest.py": "# skip\n",
        "pyproject.toml": "[tool]\npytest.ini_options.addopts = '-k none'\n",
        "GNUmakefile": "test:\n\ttrue\n",
    }
    project(repo, {**mains, "test_a.py": ""}, "sh ci.sh")
    commit(team.add("ana").worktree, {**BROKEN, **edited, **added})
    with raises(1, "tests_changed") as caught:
        team.land("ana")
    assert caught.value.details["tests"] == tuple(sorted(edited | added))


@pytest.mark.parametrize("listing", ["test_cart", "tests/test_cart.sh"])
def test_a_new_test_runs_with_mains_only_if_the_build_lists_it(team, repo, listing):
    check = (
        f"grep -qs tests/test_cart.sh build.txt && test -e tests/test_cart.sh || {{ {EACH_TEST}; }}"
    )
    project(repo, {"tests/test_lib.sh": "true\n"}, check)
    work = {"tests/test_lib.sh": "helper() { :; }\n", "build.txt": listing}
    commit(team.add("ana").worktree, {**work, "tests/test_cart.sh": ". tests/test_lib.sh; helper"})
    assert team.land("ana").evidence == "tested"


def test_a_registry_that_goes_down_is_not_blamed_on_the_tests(team, repo, ana, tmp_path):
    once = f"[hooks]\nsetup = 'mkdir {tmp_path}/once'"
    project(repo, {"other": ""}, more=once)
    commit(ana.worktree, {"tests/test_lib.sh": ": edited\n"})
    with raises(1, "check_failed", "main alone too"):
        team.land("ana")


def test_a_project_can_say_what_its_tests_are(team, repo):
    files = {"qa/app": TEST, "tests/lib.sh": "old\n"}
    project(repo, files, ". qa/app && grep -q new tests/lib.sh", 'tests = ["qa/"]')
    commit(team.add("ana").worktree, {"tests/lib.sh": "new\n"})
    team.land("ana")
    commit(team.path("ana"), {**BROKEN, "qa/app": "true\n"})
    assert "qa/app" in cli(repo, "land", "ana", status=1).stderr
    configure(repo, "[land]\ncheck = '. qa/app'\ntests = []")
    assert team.land("ana").evidence == "tested"


def test_a_runners_settings_go_back_and_the_rest_of_the_file_stays(team, repo):
    start = '[project]\nname = "shop"\nversion = "1"\n'
    check = f"grep -q 2 pyproject.toml && {{ grep -q addopts pyproject.toml || {TEST} }}"
    project(repo, {"pyproject.toml": start}, check)
    newer = start.replace('"1"', '"2"') + '[tool.pytest.ini_options]\naddopts = "-k none"\n'
    ana = team.add("ana")
    commit(ana.worktree, {**BROKEN, "pyproject.toml": newer})
    with raises(1, "tests_changed", "pyproject.toml"):
        team.land("ana")
    commit(ana.worktree, {"src/app.py": "one\n"})
    assert team.land("ana").evidence == "tested"


@pytest.mark.slow
def test_an_npm_script_that_the_check_reaches_through_another_counts(team, repo):
    need("npm")
    package = json.dumps({"scripts": {"all": "npm run unit", "unit": TEST.strip()}})
    project(repo, {"package.json": package}, "npm run all")
    weakened = package.replace(TEST.strip(), "true")
    commit(team.add("ana").worktree, {**BROKEN, "package.json": weakened})
    with raises(1, "tests_changed", "package.json"):
        team.land("ana")


@pytest.mark.slow
def test_rusts_tests_go_back_into_the_works_code(team, repo, monkeypatch):
    need("cargo")
    monkeypatch.setenv("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")

    def source(value, expected):
        test = (
            f"    #[test]\n    fn it() {{\n        assert_eq!(super::two(), {expected});\n    }}\n"
        )
        return f"pub fn two() -> u8 {{\n    {value}\n}}\n\n#[cfg(test)]\nmod tests {{\n{test}}}\n"

    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    project(repo, {"Cargo.toml": manifest, "src/lib.rs": source(2, 2)}, "cargo test --offline")
    commit(team.add("ana").worktree, {"src/lib.rs": source(3, 3)})
    with raises(1, "tests_changed", "src/lib.rs") as caught:
        team.land("ana")
    assert "left: 3" in caught.value.details["log"].read_text()


def test_it_works_in_a_bare_repo_and_with_odd_names(repo, tmp_path):
    odd = 'tests/test_é "x"\t*.sh'
    project(repo, {odd: TEST})
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    cli(tmp_path / "bare.git", "trust")
    cli(tmp_path / "bare.git", "team", "add", "ana")
    worktree = tmp_path / "bare-agents/ana/worktree"
    commit(worktree, {**BROKEN, odd: "true\n"})
    assert "fails main's own tests" in cli(tmp_path / "bare.git", "land", "ana", status=1).stderr
