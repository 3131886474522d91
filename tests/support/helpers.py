import asyncio
import json
import os
import pwd
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager, suppress
from functools import wraps
from pathlib import Path
from unittest import mock

import psutil
import pytest

from agenthome import AgenthomeError, Team
from agenthome.cli import main

ROOT = Path(__file__).parents[2]
REAL_HOME = Path(pwd.getpwuid(os.getuid()).pw_dir)
NPM_PROGRAMS = ROOT / ".venv/npm/node_modules/.bin"  # `tests/run --all` installs them.
# The guard's cache trusts no file until the shell sees a later time: in bash 3.2, the next second.
SETTLE = "touch ~/then; until touch ~/now; [ ~/now -nt ~/then ]; do sleep 0.02; done"
FILES = {
    "README.md": "hello\n",
    "src/app.py": "one\ntwo\nthree\n",
    "src/lib.py": "lib\n",
    "docs/guide.md": "guide\n",
    ".gitignore": ".env\n*.log\nnode_modules/\nbuild/\n.venv/\n",
}


def run(cwd, *argv, status=0, **options):
    """Run a program and check its status. `status=None` accepts any, and "fails" any but 0."""
    done = subprocess.run(
        list(map(str, argv)),
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        **({"stdin": subprocess.DEVNULL} if "input" not in options else {}),
        **options,
    )
    return _checked(done, status)


def _checked(done, status):
    expected = done.returncode != 0 if status == "fails" else status in (None, done.returncode)
    assert expected, f"{done.args} exited with {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def sh(cwd, script, **options):
    return run(cwd, "sh", "-ec", script, **options)


def git(cwd, *args, **options):
    return run(cwd, "git", *args, **options).stdout.strip()


def cli(cwd, *args, status=0, **options):
    """Run the CLI in this process, which saves Python's start-up.

    A call that cannot share this process gets its own: `exec`, one with `input` or `env`, and one
    from another thread.
    """
    args = list(map(str, args))
    if options or "exec" in args or threading.current_thread() is not threading.main_thread():
        return cli_process(cwd, *args, status=status, **options)
    with chdir(cwd), _captured("stdout", 1) as stdout, _captured("stderr", 2) as stderr:
        with open(os.devnull) as stdin, mock.patch.object(sys, "stdin", stdin):
            returncode = main.run(args)
        return _checked(subprocess.CompletedProcess(args, returncode, stdout(), stderr()), status)


@contextmanager
def _captured(name, descriptor):
    """Send a standard stream to a file, for child processes too. Yields a function to read it."""
    original = os.dup(descriptor)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:

        def read():
            file.flush()
            return Path(file.name).read_text("utf-8", "surrogateescape")

        os.dup2(file.fileno(), descriptor)
        try:
            with mock.patch.object(sys, name, file):
                yield read
        finally:
            os.dup2(original, descriptor)
            os.close(original)


def cli_process(cwd, *args, **options):
    """Run the CLI in a process of its own, for tests in which the process matters."""
    return run(cwd, sys.executable, "-m", "agenthome", *args, **options)


def cli_json(cwd, *args, **options):
    return json.loads(cli(cwd, *args, "--json", **options).stdout)


def write(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(cwd, files, message="work"):
    """Commit with no hooks, as an agent that got past them would."""
    write(cwd, files)
    git(cwd, "--literal-pathspecs", "add", "--force", "--", *files)
    git(cwd, "commit", "--no-verify", "-qm", message)
    return git(cwd, "rev-parse", "HEAD")


def make_repo(path, *options, files=FILES):
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", *options)
    commit(path, files, "start")
    return path


def unpack_sample(name, folder):
    """Put a stored sample in a folder, as if it had been made there. Returns its repo."""
    run(folder, "tar", "--no-same-owner", "-xzf", ROOT / "tests/fixtures" / name)
    made_at, here = b"/tmp/agenthome-sample", os.fsencode(folder)
    for path in list(folder.rglob("*")):
        if path.is_symlink():
            target = os.readlink(os.fsencode(path))
            path.unlink()
            os.symlink(target.replace(made_at, here), path)
        # The records have digests of the archives and the instructions.
        elif path.is_file() and path.suffix != ".tar" and path.name != "AGENTS.md":
            raw = path.read_bytes()
            if made_at in raw:
                path.write_bytes(raw.replace(made_at, here))
    # A sample with a host has its own `ssh`. The fixture `isolated` puts PATH back.
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return folder / "project"


def configure(repo, text, trust=True):
    commit(repo, {"agenthome.toml": text})
    if trust:
        Team.open(repo).trust()


def tree(root, skip=(".git",)):
    """Every path below a folder, with its mode and content."""
    found = {}
    for folder, folders, names in os.walk(root):
        if Path(folder) == root:
            folders[:] = [name for name in folders if name not in skip]
            names = [name for name in names if name not in skip]
        for path in (Path(folder, name) for name in folders + names):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (
                mode,
                os.readlink(path) if path.is_symlink() else content,
            )
    return found


def snapshot(agent):
    """All that retire and restore must keep."""
    asked = (
        ("rev-parse", "HEAD", f"refs/heads/{agent.branch}"),
        ("rev-parse", "--symbolic-full-name", "HEAD"),
        ("ls-files", "--stage", "-v"),
        ("diff", "--cached"),
        ("status",),
    )
    options = ("--no-optional-locks", "-c", "core.checkStat=default", "-c", "core.trustctime=true")
    answers = [git(agent.worktree, *options, *args) for args in asked]
    return tree(agent.worktree), tree(agent.home, skip=("worktree",)), answers


def branches(repo):
    return git(repo, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()


def homes_of(repo):
    return repo.with_name(f"{repo.name}-agents")


def assert_only(repo, *names):
    """No branch, folder, record or registration but those of these agents, and of spares."""
    team = Team.open(repo)
    assert [(agent.name, agent.state) for agent in team.agents()] == [
        (n, "ready") for n in sorted(names)
    ]
    assert team.doctor().problems == ()
    assert branches(repo) == sorted(["main", *names])
    folders = (homes_of(repo), repo / "agents/instances")
    assert sorted(p.name for folder in folders for p in folder.glob("[!.]*")) == sorted(names)
    spares = sum(len(list(folder.glob(".spares/*"))) for folder in folders)
    assert len(list(repo.glob(".git/worktrees/*"))) == len(names) + spares
    assert len(list(repo.glob(".git/agenthome/spares/*.json"))) == spares
    assert git(repo, "status", "--porcelain") == ""


@contextmanager
def raises(exit_code, code, *words):
    with pytest.raises(AgenthomeError) as caught:
        yield caught
    error = caught.value
    assert (error.exit_code, error.code) == (exit_code, code), error.message
    assert error.hint
    for word in words:
        assert word in f"{error.message} {error.hint}"


def said(events, kind):
    return "\n".join(event.message for event in events if event.kind == kind)


def lacking(why):
    """Skip on a developer's machine; fail in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def slow_except(cases, *quick):
    """Cases for `parametrize`, marked `slow` except those that stand for them in the quick run.

    Name a case of several values by its first.
    """
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    assert all(name in [row[0] for row in rows] for name in quick)
    return [pytest.param(*row, marks=() if row[0] in quick else pytest.mark.slow) for row in rows]


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"{program} is not installed")


def path_without(tmp_path, *missing):
    """A PATH with every program but these."""
    folder = tmp_path / "bin-without"
    folder.mkdir()
    for entry in filter(os.path.isdir, os.environ["PATH"].split(os.pathsep)):
        for program in Path(entry).iterdir():
            if program.name not in missing and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return str(folder)


def git_version():
    return tuple(int(part) for part in git(".", "version").split()[2].split(".")[:2])


def eventually(test, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := test()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


@contextmanager
def process(*argv, **options):
    child = subprocess.Popen(list(map(str, argv)), **options)
    try:
        yield child
    finally:
        child.kill()
        child.communicate()


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def saved_forms(text):
    """The ways in which editors and shells save one text."""
    crlf = text.replace("\n", "\r\n")
    return {
        "bom": text.encode("utf-8-sig"),
        "crlf": crlf.encode(),
        "powershell": crlf.encode("utf-16"),
        "utf-16-be": text.encode("utf-16-be"),
        "windows-1252": crlf.encode("cp1252"),
    }


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def slow_filter(repo, folder):
    """Make the filter `slow` create one file, then wait for another. Returns both."""
    waiting, gate = folder / "waiting", folder / "gate"
    wait = f"for _ in $(seq 600); do [ -e {gate} ] && break; sleep 0.1; done"
    git(repo, "config", "filter.slow.smudge", f"touch {waiting}; {wait}; cat")
    return waiting, gate


def as_agent(team, name, script, **options):
    """Run a shell script with an agent's environment, in its worktree."""
    command = team.command(name, ["sh", "-ec", script])
    return run(command.cwd, *command.argv, env=command.env, **options)


def shell_of(team, name):
    """Like `as_agent`, for many scripts: the agent is started, and its guard tried, only once."""
    started = team.command(name, ["true"])
    return lambda script, **options: sh(started.cwd, script, env=started.env, **options)


def cli_as_user(cwd, *args, **options):
    """Run the CLI with no right to override file modes, which root has."""
    prefix = []
    if os.getuid() == 0:
        need("setpriv")
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    return run(cwd, *prefix, sys.executable, "-m", "agenthome", *args, **options)


@contextmanager
def meanwhile(tmp_path, word, action, nth=1):
    """Run a shell script just before the `nth` git that has `word` among its arguments."""
    folder, path = Path(tempfile.mkdtemp(dir=tmp_path)), os.environ["PATH"]
    script(folder / "action", action)
    script(
        folder / "git",
        f"""PATH='{path}'
        case " $* " in *" {word} "*)
            echo >> {folder}/calls
            [ $(wc -l < {folder}/calls) != {nth} ] || {{
                touch {folder}/ran; env -i HOME="$HOME" PATH="$PATH" {folder}/action </dev/null >&2
            }}
        esac
        exec git "$@" """,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{folder}{os.pathsep}{path}")
        yield
    assert (folder / "ran").exists(), f"git {word} was not run"


def tool_on_path(tmp_path, monkeypatch, name):
    """Link a program into a folder of its own, since an agent's PATH leaves out virtualenvs."""
    need(name)
    (tmp_path / "tools").mkdir(exist_ok=True)
    (tmp_path / "tools" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", f"{tmp_path / 'tools'}{os.pathsep}{os.environ['PATH']}")


def write_hook(agent, path, key="file_path", **options):
    (entry,) = json.loads((agent.home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    assert entry["matcher"] == "Write|Edit|NotebookEdit"
    call = {"cwd": str(agent.home), "tool_name": "Write", "tool_input": {key: str(path)}}
    options.setdefault("input", json.dumps(call))
    return sh(agent.home, entry["hooks"][0]["command"], status=None, **options)


def hooks(repo, extra="", **scripts):
    rows = (f"{name} = '''{text}'''" for name, text in scripts.items())
    configure(repo, "\n".join([extra, "[hooks]", *rows]))


def signal(agent):
    return Team.open(agent.home).done()


def main_now(repo):
    return git(repo, "status", "--porcelain=v2", "--branch"), tree(repo)


def deliver(team, name, files, goal=None, **task):
    """Commit files as an agent, and signal. With a goal, assign that first. Returns the commit."""
    if goal:
        team.assign(name, goal, **task)
    made = commit(team.path(name), files)
    Team.open(team.path(name, home=True)).done()
    return made


def listed(team, name):
    return next(agent for agent in team.agents() if agent.name == name)


def brief(agent):
    return (agent.home / "TASK.md").read_text()


def in_event_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))
