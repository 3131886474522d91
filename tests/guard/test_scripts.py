"""The guard's scripts suit every `/bin/sh`, and one that fails refuses the git command."""

import ast
import re
import shutil

import pytest
from helpers import ROOT, git, raises, run

TOKEN = re.compile(r"""\\.|\$\(\(|\$\(|<<|(?<![^\s(])#[^\n]*|\w+|.""", re.DOTALL)


def unfit_for_bash_3(script):
    """What bash 3.2, which is macOS's /bin/sh, gets wrong.

    It finds the end of `$(…)` by counting brackets and quotes, so a `case`, or a comment with one
    of those, breaks it. And it goes on without a here-document if the disk is full.
    """
    found, opened, position = [], [], 0
    while match := TOKEN.match(script, position):
        token, position, is_quoted = match[0], match.end(), opened[-1:] == ['"']
        if token in ("$(", "$(("):
            opened += ["$("] if token == "$(" else ["(", "("]
        elif token == '"' and is_quoted:
            opened.pop()
        elif is_quoted:
            position = match.start() + 1 if token[0] == "#" else position
        elif token == "'":
            position = script.find("'", position) + 1 or len(script)
        elif token in ('"', "("):
            opened.append(token)
        elif token == ")" and opened:
            opened.pop()
        elif token == "<<" or ("$(" in opened and (token == "case" or token[0] == "#")):
            found.append(script[match.start() :].partition("\n")[0])
    return found


@pytest.mark.parametrize(
    "script",
    [
        "a=$(b |\n while read -r c; do case $c in d) e ;; esac; done)",
        'echo " # $(f "$(g)"; case a in b) ;; esac)"',
        "a=$(b # it's\n)",
        "read -r a <<END\n$b\nEND",
    ],
)
def test_what_bash_3_gets_wrong_is_recognised(script):
    assert unfit_for_bash_3(script)


def test_every_script_suits_bash_3(repo, ana):
    written = [*repo.glob(".git/agenthome/guard/**/*"), *ana.home.glob(".agenthome/**/*")]
    texts = [path.read_text() for path in written if path.is_file()]
    scripts = [text for text in texts if text.startswith(("#!", "{\n#", "{\nagenthome"))]
    scripts += [path.read_text() for path in ROOT.glob("agenthome/**/*.sh")]
    scripts += [(ROOT / path).read_text() for path in ("tests/run", "tests/fixtures/make.sh")]
    for source in (path.read_text() for path in ROOT.glob("agenthome/**/*.py")):
        nodes = ast.walk(ast.parse(source)) if "$(" in source else ()
        strings = (str(node.value) for node in nodes if isinstance(node, ast.Constant))
        scripts += [text for text in strings if "$(" in text]
    assert [line for script in scripts for line in unfit_for_bash_3(script)] == []


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "emptied": lambda path: path.write_text(""),
    "cut in half": lambda path: path.write_text(path.read_text()[: path.stat().st_size // 2]),
    "cut after a line": lambda path: path.write_text(path.read_text().partition("\n")[0] + "\n"),
    "syntax error": lambda path: path.write_text(path.read_text().replace("\n", "\nfi\n", 3)),
    "overwritten": lambda path: path.write_text("true\n"),
}
REMOVE, MOVE_MAIN = "git worktree remove --force mine", "git update-ref refs/heads/main HEAD"


@pytest.fixture
def attempt(team, repo, ana, tmp_path):
    """Runs a command as a worker that was started before the damage."""
    git(repo, "worktree", "add", "--detach", tmp_path / "mine")
    git(ana.worktree, "commit", "--allow-empty", "-m", "x")
    started, main = team.command("ana", ["true"]), git(repo, "rev-parse", "main")

    def attempt(command):
        done = run(started.cwd, "sh", "-c", command, env=started.env, status="fails")
        assert (tmp_path / "mine").exists() and git(repo, "rev-parse", "main") == main
        return done.stderr

    return attempt


def test_a_script_that_fails_refuses(repo, attempt):
    guard, real = repo / ".git/agenthome/guard", shutil.which("git")
    for_wrapper = ("git.sh", "settings.sh", "common.sh", "git-branch.sh", "git-config.sh")
    commands = {
        **dict.fromkeys((*for_wrapper, "git-stash.sh"), REMOVE),
        **dict.fromkeys(("hook.sh", "hook-refs.sh"), MOVE_MAIN.replace("git", real)),
        "settings-cache.sh": MOVE_MAIN.replace("git", f"{real} -c no.cache=1"),
        "numbered-settings.sh": "GIT_CONFIG_COUNT=0 git commit --allow-empty -m x",
        "hook-commit.sh": "git commit --allow-empty -m x",
    }
    for name, command in commands.items():
        whole = (guard / name).read_text()
        refusal = f"cannot run {name}. Ask a person to run: agenthome doctor --fix"
        for how, damage in DAMAGE.items():
            damage(guard / name)
            assert refusal in attempt(command), how
            (guard / name).write_text(whole)


PROGRAMS = DAMAGE | {"not executable": lambda path: path.chmod(0o644)}
CASES = [
    *(("bin/git", how) for how in ("missing", "not executable")),
    *(("hooks/reference-transaction", how) for how in ("not executable", "emptied", "missing")),
    ("hooks/pre-push", "cut after a line"),
    ("git-branch.sh", "syntax error"),
]


def test_a_damaged_guard_refuses_until_doctor_repairs_it(team, repo, attempt):
    for name, how in CASES:
        PROGRAMS[how](repo / ".git/agenthome/guard" / name)
        assert f"cannot run {name}" in attempt(MOVE_MAIN if "hooks" in name else REMOVE), how
        with raises(3, "guard_missing", "doctor --fix"):
            team.command("ana", ["true"])
        repair = team.doctor(fix=True)
        assert repair.ok and [problem.code for problem in repair.fixed] == ["guard_missing"]
    assert "may not" in attempt(REMOVE) and "may not" in attempt(MOVE_MAIN)


def test_the_guard_is_found_whole_from_a_deleted_folder(team, ana, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert team.doctor().ok


def test_an_agent_that_runs_while_the_repo_moves_is_told_to_restart(team, repo, ana, tmp_path):
    env = team.command("ana", ["true"]).env
    repo.rename(tmp_path / "moved")
    assert "restart" in run(tmp_path, "sh", "-c", "git status", env=env, status="fails").stderr
