"""Work that changes tests must pass main's as well, or be approved."""

import json
import os
import pwd
import sys
import tomllib

import pytest
from helpers import brief, cli, commit, configure, deliver, git, need, raises, said

from agenthome.landing.evidence import mixed_files, recognise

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


def test_new_tests_alone_cost_no_second_check(team, ana, events):
    commit(ana.worktree, {"src/lib.py": "new\n", "tests/test_new.sh": "grep -q new src/lib.py\n"})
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


def test_a_test_that_main_has_changed_since_is_not_the_agents_change(team, repo, ana, events):
    commit(repo, {"tests/test_app.sh": "true\n"})
    commit(ana.worktree, BROKEN)
    team.land("ana")
    assert said(events, "step").count("run land.check") == 1


def test_in_a_batch_only_the_one_that_weakened_a_test_is_held(team, repo, ana):
    commit(ana.worktree, {**BROKEN, "tests/test_app.sh": "true\n"})
    for name in ("bob", "cora"):
        commit(team.add(name).worktree, {f"{name}.txt": "new\n"})
    batch = team.land_many(["bob", "ana", "cora"])
    assert batch.landed == ("bob", "cora")
    assert [(failure.agent, failure.code) for failure in batch.failed] == [("ana", "tests_changed")]


@pytest.mark.parametrize(
    ("check", "mains", "works"),
    [
        ("sh ci.sh", {"ci.sh": TEST}, {"ci.sh": "true\n"}),
        ("cd ci && X=1 sh -e ./all", {"ci/all": "cd ..; " + TEST}, {"ci/all": "true\n"}),
        ("cmp src/app.py app.snap", {"app.snap": "one\ntwo\nthree\n"}, {"app.snap": "broken\n"}),
        ("test -e conftest.py || " + TEST, {"tests/test_a.py": ""}, {"conftest.py": "# skip\n"}),
        ("timeout 60 bash -euo pipefail $PWD/all", {"all": TEST}, {"all": "true\n"}),
        ("sh all", {"all": ". scripts/unit", "scripts/unit": TEST}, {"scripts/unit": "true\n"}),
        (
            "grep -qs addopts pyproject.toml || " + TEST,
            {"test_a.py": ""},
            {"pyproject.toml": "[tool]\npytest.ini_options.addopts = '-k none'\n"},
        ),
        pytest.param(
            "make test",
            {"Makefile": "test:\n\tsh tools/all\n", "tools/all": TEST},
            {"tools/all": "true\n"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "make test",
            {"Makefile": "test:\n\tsh test.sh\n", "test.sh": TEST},
            {"GNUmakefile": "test:\n\ttrue\n"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "make ci",
            {"Makefile": f"ci:\n\t{TEST}"},
            {"Makefile": "ci:\n\ttrue\n"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_files_that_say_how_tests_run_count(team, repo, check, mains, works):
    need(*(["make"] if "Makefile" in mains else []))
    project(repo, mains, check)
    commit(team.add("ana").worktree, {**BROKEN, **works})
    with raises(1, "tests_changed", *works):
        team.land("ana")


def test_the_code_that_a_script_tests_is_not_put_back(team, repo):
    project(repo, {"app.sh": "echo 2\n", "ci.sh": "[ $(sh app.sh) = 2 ]\n"}, "sh ci.sh")
    commit(team.add("ana").worktree, {"app.sh": "echo 3\n", "ci.sh": "true\n"})
    with raises(1, "tests_changed"):
        team.land("ana")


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


def test_a_file_that_the_check_only_reads_is_not_a_test(team, repo, events):
    project(repo, {"notes.txt": "old\n"}, "grep -q 2 notes.txt")
    commit(team.add("ana").worktree, {"notes.txt": "2\n"})
    assert team.land("ana").evidence == "tested"


def test_a_project_can_say_what_its_tests_are(team, repo):
    files = {"qa/app": TEST, "tests/lib.sh": "old\n"}
    project(repo, files, ". qa/app && grep -q new tests/lib.sh", 'tests = ["qa/"]')
    commit(team.add("ana").worktree, {"tests/lib.sh": "new\n"})
    team.land("ana")
    commit(team.path("ana"), {**BROKEN, "qa/app": "true\n"})
    assert "qa/app" in cli(repo, "land", "ana", status=1).stderr
    configure(repo, "[land]\ncheck = '. qa/app'\ntests = []")
    assert team.land("ana").evidence == "tested"


def test_pytest_settings_go_back_and_the_rest_of_the_file_stays(team, repo):
    start = '[project]\nname = "shop"\nversion = "1"\n'
    tests = {"test_a.py": "def test_a(): assert 'one' in open('src/app.py').read()\n"}
    tests["test_b.py"] = "def test_b(): pass\n"
    check = f"grep -q 2 pyproject.toml && {sys.executable} -m pytest -q -p no:cacheprovider"
    project(repo, {"pyproject.toml": start, **tests}, check)
    newer = start.replace('"1"', '"2"') + "[tool.pytest.ini_options]\n"
    ana = team.add("ana")
    commit(ana.worktree, {**BROKEN, "pyproject.toml": newer + 'addopts = "-k test_b"\n'})
    with raises(1, "tests_changed", "pyproject.toml"):
        team.land("ana")
    commit(ana.worktree, {"src/app.py": "one\n"})
    assert team.land("ana").evidence == "tested"


@pytest.mark.slow
@pytest.mark.parametrize("path", ["package.json", "check.js"])
def test_an_npm_script_and_what_it_runs_count(team, repo, path):
    need("npm")
    package = {"scripts": {"test": "npm run unit", "unit": "node check.js"}}
    mains = {"package.json": json.dumps(package), "check.js": "require('./app')", "app.js": ""}
    project(repo, mains, "npm test")
    weakened = mains[path].replace("node check.js", "true").replace("require('./app')", "")
    commit(team.add("ana").worktree, {"app.js": "(", path: weakened})
    with raises(1, "tests_changed", path):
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
    commit(team.path("ana"), {"src/lib.rs": source("1 + 1", "4 / 2")})
    assert team.land("ana").evidence == "tested"


def test_it_works_in_a_bare_repo_and_with_odd_names(repo, tmp_path):
    odd = 'tests/test_é "x"\t*.sh'
    project(repo, {odd: TEST})
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    cli(tmp_path / "bare.git", "trust")
    cli(tmp_path / "bare.git", "team", "add", "ana")
    worktree = tmp_path / "bare-agents/ana/worktree"
    commit(worktree, {**BROKEN, odd: "true\n"})
    assert "fails main's own tests" in cli(tmp_path / "bare.git", "land", "ana", status=1).stderr


@pytest.mark.parametrize(
    "path",
    """
    test.js test_a.py pkg/a_test.go src/a.test.ts src/a.spec.tsx src/__tests__/a.js tests.py
    src/test/java/A.java app/src/androidTest/A.kt spec/a_spec.rb test/a_test.exs pkg/testdata/in
    Shop.Tests/Cart.cs src/CartTest.php src/__snapshots__/a.snap t/basic.t src/tests.rs
    conftest.py tox.ini web/jest.config.js .mocharc.yml phpunit.xml.dist .rspec
    """.split(),  # noqa: SIM905
)
def test_the_usual_names_of_tests(path):
    assert recognise.is_about_tests(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/latest.py",
        "contest/a.go",
        "src/Attest.java",
        "tests/README.md",
        "src/testing.py",
        "app/snapshots/store.py",
        "spec/openapi.yaml",
    ],
)
def test_names_that_only_look_like_them(path):
    assert not recognise.is_about_tests(path)


@pytest.mark.parametrize(
    ("name", "template", "mains", "weakened"),
    [
        ("package.json", '{"version": "OTHER", "scripts": {"test": "%s"}}', "jest", "true"),
        ("package.json", '{"version": "OTHER", "scripts": {"test": "jest"}%s}', "", ', "jest": 7'),
        ("composer.json", '{"name": "OTHER", "scripts": {"test": ["%s"]}}', "phpunit", "true"),
        ("deno.jsonc", '{ // OTHER\n"a": 1,\n"test": {\n  "exclude": [%s]\n}}', "", '"cart"'),
        ("setup.cfg", "[tool:pytest]\naddopts = %s\n[metadata]\nname = OTHER\n", "-q", "-k none"),
        ("Cargo.toml", '[package]\nname = "OTHER"\n[[test]]\nharness = %s\n', "true", "false"),
        ("Cargo.toml", '[lib]\nname = "OTHER"\n%s', "", "test = false\n"),
        ("pyproject.toml", 'a = "OTHER"\n[tool.pdm.scripts]\ntest = "%s"\n', "pytest", "true"),
        ("a.rs", "fn a() { OTHER }\n%s", "#[test]\nfn b() {\n    a();\n}\n", ""),
        (".npmrc", "fund=OTHER\n%s", "", "node-options=--import ./skip.js\n"),
        ("Makefile", "SRC = OTHER\nTESTS = %s\n", "a", "a b"),
        ("Makefile", "%sall: OTHER\n", "", ".IGNORE:\n"),
        ("build.gradle", "a {\n  api 'OTHER'\n%s}\n", "", "  testImplementation 'b'\n"),
        ("Makefile", "build:\n\tOTHER\n\ntest:\n\t%s\n", "./all", "-./none"),
        ("justfile", "build:\n  OTHER\n\ntest:\n  %s\n", "./all", "true"),
        ("build.gradle", "version = 'OTHER'\n\ntest {\n  %s\n}\n", "useJUnit()", "enabled = false"),
        ("pom.xml", "<a>\n <b>OTHER</b>\n <c>\n%s </c>\n</a>\n", "", "  <skipTests/>\n"),
        ("CMakeLists.txt", "project(OTHER)\n\n%s", "add_test(NAME a COMMAND a)\n", "# none\n"),
    ],
)
def test_only_the_part_about_tests_goes_back(name, template, mains, weakened):
    def version(other, tests):
        return (template % tests).replace("OTHER", other)

    def content(text):
        parsers = {"json": json.loads, "toml": tomllib.loads}
        return parsers.get(name.rpartition(".")[2], str.split)(text)

    restore, old = mixed_files.restorer(name), version("old", mains)
    assert content(restore(old, version("new", weakened), "")) == content(version("new", mains))
    assert restore(old, version("new", mains), "") == version("new", mains)
