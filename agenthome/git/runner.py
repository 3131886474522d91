"""Runs git. Only `Git.execute` is used: GitPython's object model misreads several repo formats."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from agenthome.errors import FailedError, InputError
from agenthome.git import cmd, layout, tempfile

OLDEST = (2, 38)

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
# These change what a path on the command line matches, and some commands die of them.
_PATHSPEC_VARIABLES = tuple(f"GIT_{k}_PATHSPECS" for k in ("LITERAL", "GLOB", "NOGLOB", "ICASE"))
# GitPython sets these to "C", and the project's hooks would inherit that.
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL")

# `core.hooksPath` turns off hook files. Hooks that are declared in config go by their event.
_EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "post-merge")
NO_HOOKS = {"core.hooksPath": os.devnull, **{f"hook.{e}.enabled": "false" for e in _EVENTS}}

# Each of these can start a daemon, which would inherit our locks.
_NO_DAEMONS = {"core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}
# Set for every git of ours, to tell it from a person's or an agent's.
MARK = "AGENTHOME_GIT"
# Reading must not rewrite an agent's index, and nothing may prompt.
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", MARK: "1"}

_held: ContextVar[tuple[int, ...]] = ContextVar("held", default=())


class Result(NamedTuple):
    status: int
    raw: bytes
    stderr: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.raw).removesuffix("\n")

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n") if self.raw else []

    @property
    def fields(self) -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.raw).split("\0")[:-1]

    @property
    def error_text(self) -> str:
        """What git said was wrong, on one line."""
        said = [line.strip() for line in self.stderr.splitlines() if not line.startswith("hint:")]
        return " ".join(said[-4:]) or f"exit status {self.status}"


def git(
    where: Path,
    *args: str | Path,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    check: bool = True,
    hooks: bool = False,
    shield: bool = False,
    discover: bool = False,
) -> Result:
    """Run git in the folder `where`.

    Hooks are off unless `hooks` is set. `shield` puts git out of reach of a signal sent to our
    process group; use it for short writes whose lock files would block the whole repo if left.
    With `discover`, git looks for the repo by itself even if `where` is a git dir.
    """
    env = {**_QUIET, **(env or {})}
    settings = {**_NO_DAEMONS, **({} if hooks else NO_HOOKS), **(config or {})}
    argv = [
        *("git", "-C", str(where)),
        # The `safe.*` settings can forbid git to find a git dir by itself, but not to be given one.
        *(["--git-dir=."] if not discover and layout.is_git_dir_itself(where) else []),
        *(word for key, value in settings.items() for word in ("-c", f"{key}={value}")),
        *map(str, args),
    ]
    unset = [name for name in unwanted_variables() if name not in env]
    if hooks:
        result = _execute_with_hooks(argv, stdin, env, unset, shield)
    else:
        result = _execute(_installed_git()[0], _without(unset, argv), stdin, env, shield)
    if check and result.status:
        raise failure(next(str(arg) for arg in args if not str(arg).startswith("-")), result)
    return result


def failure(verb: str, result: Result) -> FailedError:
    hint = "Fix what git reports, then run the same command again."
    return FailedError("git_failed", f"git {verb} failed: {result.error_text}", hint)


def unwanted_variables() -> list[str]:
    """The variables of this process that a git of ours must not inherit."""
    # In an agent's process, this one carries the guard's settings into the main checkout.
    of_guard = ["GIT_CONFIG_PARAMETERS"] if "AGENTHOME_HOME" in os.environ else []
    return [n for n in (*_LOCATION_VARIABLES, *_PATHSPEC_VARIABLES, *of_guard) if n in os.environ]


def version() -> tuple[int, ...]:
    return _installed_git()[1]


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


def _without(variables: list[str], argv: list[str]) -> list[str]:
    """GitPython can add variables, but not remove them."""
    return ["env", *(f"-u{name}" for name in variables), *argv] if variables else argv


def _execute_with_hooks(
    argv: list[str], stdin: bytes | None, env: dict[str, str], unset: list[str], shield: bool
) -> Result:
    """Run git so that the project's hooks behave as they do under the user's own git."""
    locale = {name: os.environ[name] for name in _LOCALE_VARIABLES if name in os.environ}
    argv = _without([*unset, *(name for name in _LOCALE_VARIABLES if name not in locale)], argv)
    # Hooks print to git's stderr. If that were a pipe, we would wait for their background jobs.
    with tempfile.TemporaryDirectory() as folder:
        stderr = Path(folder, "stderr")
        argv = ["/bin/sh", "-c", 'exec "$@" 2>"$0"', str(stderr), *argv]
        result = _execute(_installed_git()[0], argv, stdin, locale | env, shield)
        return result._replace(stderr=os.fsdecode(stderr.read_bytes()))


def _execute(
    executor: Any, argv: list[str], stdin: bytes | None, env: Mapping[str, str], shield: bool
) -> Result:
    with ExitStack() as stack:
        source = None
        if stdin is not None:  # GitPython takes only a real file.
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
        return Result(
            *executor.execute(
                argv,
                istream=source,
                env=env,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                pass_fds=_held.get(),
                start_new_session=shield,
            )
        )


@cache
def _installed_git() -> tuple[Any, tuple[int, ...]]:
    """Import GitPython, which is slow and fails without git, and check git's version."""
    hint = "Install git {}.{} or newer and put it on PATH.".format(*OLDEST)
    try:
        executor = cmd.Git(os.sep)
    except ImportError as error:
        raise InputError("git_missing", "git was not found", hint) from error
    banner = _execute(executor, ["git", "version"], None, _QUIET, False).text
    found = tuple(map(int, re.findall(r"\d+", banner)[:2]))
    if found < OLDEST:
        raise InputError("git_too_old", f"{banner} is too old", hint)
    return executor, found
