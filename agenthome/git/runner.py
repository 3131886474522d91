"""The one function that runs git."""

import os
import re
import signal
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import IO

from agenthome.errors import FailedError, InputError
from agenthome.git import layout
from agenthome.util.commands import CommandRun, run

MAX_PATHSPECS = 200
"""How many paths to put on a command line."""
OLDEST = (2, 38)
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

Env = Mapping[str, str] | None

# Inherited from a hook or a script, these would aim git at another repo than the one we name.
_LOCATION_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
# These change what a path on the command line matches, and some commands fail with them.
_PATHSPEC_VARIABLES = tuple(f"GIT_{k}_PATHSPECS" for k in ("LITERAL", "GLOB", "NOGLOB", "ICASE"))

# `core.hooksPath` turns off hook files. Hooks declared in config must be turned off event by event.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "post-merge")
NO_HOOKS = {"core.hooksPath": os.devnull, **{f"hook.{e}.enabled": "false" for e in _EVENTS}}

# Each of these can start a daemon, which would inherit our locks.
_NO_DAEMONS = {"core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}
# A user can have `git log` print each signature's check among the lines that we parse.
_PLAIN_OUTPUT = {"log.showSignature": "false"}
# Set for every git that agenthome runs, to tell it from a person's or an agent's.
OWN_GIT_VARIABLE = "AGENTHOME_GIT"
# Reading must not rewrite an agent's index, and nothing may prompt.
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", OWN_GIT_VARIABLE: "1"}

_held: ContextVar[tuple[int, ...]] = ContextVar("held", default=())
_answers: ContextVar["dict[object, CommandRun] | None"] = ContextVar("answers", default=None)


def git(
    where: Path,
    *args: str | Path,
    stdin: bytes | None = None,
    env: Env = None,
    config: Mapping[str, str] | None = None,
    check: bool = True,
    hooks: bool = False,
    shield: bool = False,
    discover: bool = False,
    timeout: float | None = None,
    about: Collection[str] = (),
) -> CommandRun:
    """Run git in the folder `where`.

    Hooks are off unless `hooks` is set. `shield` puts git out of reach of a signal sent to our
    process group; use it for short writes whose lock files would block the whole repo if left.
    With `discover`, git looks for the repo by itself even if `where` is a git dir.
    `timeout` is for a git that uses the network. It gets no terminal, so that ssh cannot prompt.
    `about` has the revisions that alone decide the output. See `remembering`.
    """
    is_about_ids = about and all(map(OBJECT_ID.fullmatch, about))
    answers = _answers.get() if is_about_ids and not env else None
    if answers and (args, stdin) in answers:
        return answers[args, stdin]
    banner()  # This refuses a git that is missing or too old.
    argv = ["git", "-C", str(where)]
    if not discover and layout.is_git_dir_itself(where):
        # The `safe.*` settings can forbid git to find a git dir by itself, but not to be given one.
        argv.append("--git-dir=.")
    settings = {**_NO_DAEMONS, **_PLAIN_OUTPUT, **({} if hooks else NO_HOOKS), **(config or {})}
    for key, value in settings.items():
        argv += ["-c", f"{key}={value}"]
    argv += map(str, args)
    if not hooks:  # `error_text` knows git's hints by their English prefix.
        env = {"LANGUAGE": "C", **(env or {})}
    if hooks or timeout:
        import tempfile

        # Hooks and ssh share git's stderr. With a pipe, we would wait for their background jobs.
        with tempfile.TemporaryFile() as stderr:
            result = _execute(argv, stdin, env, shield, stderr, timeout)
            stderr.seek(0)
            result = result.replace(stderr=os.fsdecode(stderr.read()) + result.stderr)
    else:
        result = _execute(argv, stdin, env, shield, subprocess.PIPE, None)
    if check and not result.ok:
        raise failure(next(str(arg) for arg in args if not str(arg).startswith("-")), result)
    if answers is not None and result.ok:
        answers[args, stdin] = result
    return result


@contextmanager
def remembering() -> Iterator[None]:
    """Ask git only once about the same objects.

    Their ids decide the answer, so it holds in whichever worktree git is run.
    """
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def failure(verb: str, result: CommandRun) -> FailedError:
    hint = "Fix what git reports, then run the same command again."
    return FailedError("git_failed", f"git {verb} failed: {result.error_text}", hint)


@cache
def banner() -> str:
    """What `git version` prints."""
    hint = "Install git {}.{} or newer and put it on PATH.".format(*OLDEST)
    answer = run(["git", "version"], cwd=Path(os.sep), env=_environment(None))
    if answer.status == 127:
        raise InputError("git_missing", "git was not found", hint)
    if version(answer.text) < OLDEST:
        raise InputError("git_too_old", f"{answer.text} is too old", hint)
    return answer.text


def version(text: str) -> tuple[int, ...]:
    """The major and minor numbers in a banner."""
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def nul_joined(paths: Iterable[str]) -> bytes:
    """Input for a `-z --stdin` command."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


@contextmanager
def sharing_lock(descriptor: int) -> Iterator[None]:
    """Let git children hold a lock too, so that it stays taken if they outlive us."""
    token = _held.set((*_held.get(), descriptor))
    try:
        yield
    finally:
        _held.reset(token)


def _execute(
    argv: list[str],
    stdin: bytes | None,
    env: Env,
    shield: bool,
    stderr: IO[bytes] | int,
    timeout: float | None,
) -> CommandRun:
    # Not `subprocess.run`, which answers Ctrl-C by killing git, perhaps with a lock file in place.
    child = subprocess.Popen(
        argv,
        cwd=os.sep,
        env=_environment(env),
        stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        pass_fds=_held.get(),
        start_new_session=shield or timeout is not None,
    )
    try:
        output, errors = child.communicate(stdin, timeout)
    except subprocess.TimeoutExpired:
        return CommandRun(-signal.SIGTERM, b"", f"no answer after {timeout:g} s")
    finally:
        if timeout and child.returncode is None:  # Ctrl-C does not reach its session.
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses for a zombie.
                os.killpg(child.pid, signal.SIGTERM)
            child.wait()
    return CommandRun(child.returncode, output, os.fsdecode(errors or b""))


def _environment(extra: Env) -> dict[str, str]:
    unwanted = {*_LOCATION_VARIABLES, *_PATHSPEC_VARIABLES}
    if "AGENTHOME_HOME" in os.environ:
        unwanted.add("GIT_CONFIG_PARAMETERS")  # It carries a worker's guard into the main checkout.
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    return {**inherited, **_QUIET, **(extra or {})}
