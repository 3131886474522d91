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

OLDEST = (2, 38)

# Inherited from a hook or a script, these would aim git at another repo than the one we name.
LOCATION_VARIABLES = (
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
    def complaint(self) -> str:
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
) -> Result:
    """Run git in the folder `where`.

    Hooks are off unless `hooks` is set. `shield` puts git out of reach of a signal sent to our
    process group; use it for short writes whose lock files would block the whole repo if left.
    """
    env = {**_QUIET, **(env or {})}
    unset = [f"-u{name}" for name in LOCATION_VARIABLES if name in os.environ and name not in env]
    settings = {**_NO_DAEMONS, **({} if hooks else {"core.hooksPath": os.devnull})}
    options = [f"{key}={value}" for key, value in {**settings, **(config or {})}.items()]
    argv = [
        *(["env", *unset] if unset else []),  # GitPython can add variables but not remove them.
        *("git", "-C", str(where)),
        *(word for option in options for word in ("-c", option)),
        *map(str, args),
    ]
    result = _execute(_executor(), argv, stdin, env, shield)
    if check and result.status:
        verb = next(str(arg) for arg in args if not str(arg).startswith("-"))
        raise FailedError(
            "git_failed",
            f"git {verb} failed: {result.complaint}",
            "Mend what git reports, then run the same command again.",
        )
    return result


def nul_joined(paths: Iterable[str]) -> bytes:
    """Input for a `-z --stdin` command."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


@contextmanager
def handing_down(descriptor: int) -> Iterator[None]:
    """Let git children hold a lock too, so that it stays taken if they outlive us."""
    token = _held.set((*_held.get(), descriptor))
    try:
        yield
    finally:
        _held.reset(token)


def _execute(
    executor: Any, argv: list[str], stdin: bytes | None, env: Mapping[str, str], shield: bool
) -> Result:
    import tempfile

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
def _executor() -> Any:
    """Import GitPython, which is slow and fails without git, and check git's version."""
    hint = "Install git {}.{} or newer and put it on PATH.".format(*OLDEST)
    try:
        from git.cmd import Git
    except ImportError as error:
        raise InputError("git_missing", "git was not found", hint) from error
    executor = Git(os.sep)
    banner = _execute(executor, ["git", "version"], None, {}, False).text
    if tuple(map(int, re.findall(r"\d+", banner)[:2])) < OLDEST:
        raise InputError("git_too_old", f"{banner} is too old", hint)
    return executor
