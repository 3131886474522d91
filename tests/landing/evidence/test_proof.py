"""Work is `proven` only if its tests are what fails without its change."""

import json
import os
import pwd
import sys

import pytest
from helpers import cli, cli_json, commit, configure, git, need, raises, said

EACH_TEST = 'for t in tests/test_*.sh; do sh -e "$t" || exit; done'
FIX = {"src/app.py": "one\nfixed\n"}
TEST = {"tests/test_fix.sh": "grep -q fixed src/app.py\n"}
EMPTY_TEST = {"tests/test_fix.sh": "true\n"}


@pytest.fixture
def prove(team, repo):
    """A function that sets up main, commits the work, and lands it with a proof."""

    def land(work, mains=(), check=EACH_TEST, before="", after=""):
        commit(repo, {"tests/test_app.sh": "grep -q one src/app.py\n", **dict(mains)})
        configure(repo, f"{before}\n[land]\ncheck = '''{check}'''\n{after}")
        commit(team.add("ana").worktree, work)
        return team.land("ana", prove=True)

    return land


def checks_run(events):
    return said(events, "step").count("run land.check")


@pytest.mark.parametrize(
    ("work", "evidence", "why", "runs"),
    [
        (FIX | TEST, "proven", "with tests/test_fix.sh, the check fails", 3),
        (FIX | EMPTY_TEST, "tested", "tests/test_fix.sh also passed without the change", 2),
        (FIX, "tested", "no new or changed tests", 1),
        (EMPTY_TEST, "tested", "changes only tests", 1),
        (FIX | {"tests/test_app.sh": "grep -q fixed src/app.py"}, "proven", "test_app.sh", 4),
        (
            {"src/a.py": 'def a():\n    """\n    >>> a()\n    """\n'},
            "tested",
            "the tests inside src/a.py cannot be separated",
            1,
        ),
    ],
)
def test_the_evidence_and_what_it_costs(prove, repo, events, work, evidence, why, runs):
    landed = prove(work)
    assert landed.evidence == evidence and why in landed.why
    assert checks_run(events) == runs and git(repo, "rev-parse", "main") == landed.after


def test_a_failure_that_main_has_anyway_is_no_proof(prove):
    landed = prove(FIX | EMPTY_TEST, {"tests/test_old.sh": TEST["tests/test_fix.sh"]})
    assert landed.evidence == "tested" and "even without its tests" in landed.why


@pytest.mark.parametrize(
    ("otherwise", "why"),
    [("sleep 600", "timed out"), ("timeout 0.1 sleep 600", "124"), ("kill -9 $$", "137")],
)
def test_a_run_that_is_cut_short_is_no_proof(prove, otherwise, why):
    test = {"tests/test_fix.sh": f"grep -q fixed src/app.py || {otherwise}\n"}
    landed = prove(FIX | test, before="command_timeout = 3")
    assert landed.evidence == "tested" and why in landed.why


def test_a_failed_setup_is_no_proof(prove):
    setup = "hooks.setup = '! test -e tests/test_fix.sh || grep -q fixed src/app.py'"
    landed = prove(FIX | TEST, before=setup)
    assert landed.evidence == "tested" and "setup exited with status 1" in landed.why


@pytest.mark.parametrize("path", ["ci.sh", "tests/run.sh", "tox.ini"])
def test_a_stricter_way_to_run_the_tests_is_no_proof(prove, path):
    stricter = {path: f"grep -q fixed src/app.py || exit\n{EACH_TEST}\n"}
    landed = prove(FIX | EMPTY_TEST | stricter, {path: EACH_TEST}, f"sh {path}")
    assert landed.evidence == "tested" and "even without its tests" in landed.why


@pytest.mark.parametrize(("more", "evidence"), [("", "tested"), ("fixed", "proven")])
def test_a_makefile_keeps_the_works_test_rule_and_gets_mains_other_rules(prove, more, evidence):
    need("make")
    makefile = "build:\n\techo {} > out\n\ntest:\n\t{}sh tests/test_app.sh\n"
    work = {
        "Makefile": makefile.format("fixed", "sh tests/test_fix.sh && "),
        "tests/test_fix.sh": f"make build; grep -q '{more}' out\n",
    }
    assert prove(work, {"Makefile": makefile.format("old", "")}, "make test").evidence == evidence


@pytest.mark.parametrize("path", ["requirements-dev.txt", "package.json", "vendor/helper.sh"])
def test_a_test_that_needs_only_a_new_dependency_is_no_proof(prove, path):
    work = {path: json.dumps({"helper": 1}), "tests/test_fix.sh": f"grep -q helper {path}\n"}
    landed = prove(FIX | work)
    assert landed.evidence == "tested" and "also passed" in landed.why


def test_a_new_dependency_does_not_hide_a_real_proof(prove):
    test = {"tests/test_fix.sh": "test -e uv.lock; grep -q fixed src/app.py\n"}
    assert prove(FIX | test | {"uv.lock": "new\n"}).evidence == "proven"


def test_a_new_test_may_be_listed_in_the_checks_script(prove):
    script = "set -e\nsh tests/test_app.sh\n"
    work = FIX | TEST | {"ci.sh": f"{script}sh tests/test_fix.sh\n"}
    assert prove(work, {"ci.sh": script}, "sh ci.sh").evidence == "proven"


def test_a_projects_own_names_for_tests_count(prove):
    work = FIX | {"qa/fix": "grep -q fixed src/app.py\n"}
    landed = prove(work, {"qa/app": ""}, "cat qa/* | sh -e", after='tests = ["qa/"]')
    assert landed.evidence == "proven"


def test_a_file_that_has_become_a_folder_goes_back(team, repo):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"land.check = '''{EACH_TEST}'''")
    worktree = team.add("ana").worktree
    git(worktree, "rm", "-q", "src/lib.py")
    commit(worktree, {"src/lib.py/a": "a\n", 'tests/test_é "x"\x1b*.sh': "test -d src/lib.py\n"})
    shown = cli(repo, "land", "ana", "--prove").stdout
    assert '(proven)\n  with tests/test_é "x"\\x1b*.sh, the check fails' in shown


def test_the_logs_of_a_proof_are_its_own(prove, team, repo):
    prove(FIX | {"tests/test_fix.sh": "grep fixed src/app.py || { echo unfixed; false; }\n"})
    (logs,) = repo.glob(".git/agenthome/state/*/logs/landing-land.check.log")
    assert logs.read_text() == "fixed\n"
    assert logs.with_name("proof-without-change-land.check.log").read_text() == "unfixed\n"
    commit(team.path("ana"), {"src/lib.py": "more\n"})
    team.land("ana", prove=True)
    assert list(logs.parent.glob("proof-*")) == []


def test_each_member_of_a_batch_has_its_own_evidence(team, repo, events):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"land.check = '''{EACH_TEST}'''")
    for name, test in (("ana", "test -e ana"), ("bob", "test -e ana"), ("cora", "test -e cora")):
        commit(team.add(name).worktree, {name: "", f"tests/test_{name}.sh": test})
    batch = team.land_many(["ana", "bob", "cora"], prove=True)
    assert batch.evidence == {"ana": "proven", "bob": "tested", "cora": "proven"}
    assert checks_run(events) == 7
    for name, landed in batch.commits.items():
        assert git(repo, "diff", "--name-only", f"{landed}^", landed).split()[0] == name
        note = git(repo, "notes", "--ref=agenthome", "show", landed)
        assert note.startswith(f"Evidence: {batch.evidence[name]}\nWhy: {batch.why[name]}\n")


def test_a_test_that_passes_only_with_a_later_member_is_no_proof(team, repo):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"land.check = '''{EACH_TEST}'''")
    commit(team.add("ana").worktree, {"ana": "", "tests/test_ana.sh": "test -e bob"})
    commit(team.add("bob").worktree, {"bob": ""})
    shown = cli(repo, "land", "ana", "bob", "--prove").stdout
    assert "(tested: without the rest of its batch, land.check exited with status 1)" in shown


def test_a_proof_is_looked_for_only_on_request(team, repo):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"land.check = '''{EACH_TEST}'''")
    commit(team.add("ana").worktree, FIX | TEST)
    for option, evidence in (("--squash", "tested"), ("--prove", "proven")):
        assert cli_json(repo, "land", "ana", "--check-only", option)["evidence"] == evidence
    assert team.land("ana", dry_run=True, prove=True).evidence == "tested"
    assert git(repo, "for-each-ref", "refs/notes") == ""
    with raises(2, "usage", "--no-check"):
        team.land("ana", prove=True, no_check=True)


def test_with_pytest(prove):
    test = "from src.price import total\n\ndef test_{}():\n    assert total({}) == {}\n"
    mains = {"src/price.py": "total = max\n", "tests/test_one.py": test.format("one", [1], 1)}
    work = {"src/price.py": "total = sum\n", "tests/test_two.py": test.format("two", [1, 2], 3)}
    assert prove(work, mains, f"{sys.executable} -m pytest -q").evidence == "proven"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "is_new_file", "why"),
    [
        ("assert_eq!(super::two(), 2);", False, "with src/lib.rs, the check fails"),
        ("super::two();", False, "src/lib.rs also passed without the change"),
        ("assert_eq!(super::two(), 2);", True, "inside src/new.rs cannot be separated"),
    ],
)
def test_rusts_tests_are_taken_out_of_its_code(prove, monkeypatch, test, is_new_file, why):
    need("cargo")
    monkeypatch.setenv("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")
    code = "pub fn two() -> u8 {{\n    {}\n}}\n".format
    fixed = f"{code(2)}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn it() {{ {test} }}\n}}\n"
    work = {"src/lib.rs": "pub mod new;\n", "src/new.rs": fixed}
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    mains = {"Cargo.toml": manifest, "src/lib.rs": code(3)}
    landed = prove(work if is_new_file else {"src/lib.rs": fixed}, mains, "cargo test --offline")
    assert why in landed.why
