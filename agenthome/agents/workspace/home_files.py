"""The files in a home that agenthome writes, and may later rewrite."""

import hashlib
import json
import os
import shlex
import stat
from collections.abc import Iterable
from pathlib import Path

from agenthome.agents.workspace import instructions
from agenthome.guard import interpreter, write_hook
from agenthome.guard.lease import rules
from agenthome.project.agent import Agent
from agenthome.results.blueprints import Profile
from agenthome.util import files
from agenthome.util.value import Value

_INSTRUCTIONS = "AGENTS.md"
_LINKS = {"CLAUDE.md": "AGENTS.md", "GEMINI.md": "AGENTS.md", ".claude/skills": "../.agents/skills"}
_NOT_A_FILE = "something else"  # Used in place of a digest. It never equals a real one.


class ManagedFile(Value):
    content: bytes
    mode: int = 0o644
    is_link: bool = False

    @property
    def digest(self) -> str:
        kind = "link" if self.is_link else f"{self.mode:o}"
        return f"{kind} {hashlib.sha256(self.content).hexdigest()[:32]}"


def expected(agent: Agent, profile: Profile) -> dict[str, ManagedFile]:
    return {
        **{name: _load(path) for name, path in profile.files.items()},
        _INSTRUCTIONS: _instructions(agent, profile.instructions, profile.files),
        write_hook.SETTINGS: ManagedFile(_claude_settings(agent)),
        **{name: ManagedFile(target.encode(), is_link=True) for name, target in _LINKS.items()},
    }


def update_workplace(agent: Agent) -> Agent:
    """Rewrite agenthome's own part of the instructions, which an earlier release may have written.

    The role stays as it is until a refresh, and so does a file that was edited by hand.
    """
    if _digest(agent.home, _INSTRUCTIONS) != agent.record.managed.get(_INSTRUCTIONS, ""):
        return agent
    role = instructions.role_in(os.fsdecode((agent.home / _INSTRUCTIONS).read_bytes()))
    file = _instructions(agent, role, agent.record.managed)
    if file.digest == agent.record.managed[_INSTRUCTIONS]:
        return agent
    _write_or_remove(agent.home, _INSTRUCTIONS, file)
    managed = agent.record.managed | {_INSTRUCTIONS: file.digest}
    return agent.replace(managed=managed).save()


def outdated(agent: Agent, wanted: dict[str, ManagedFile]) -> list[str]:
    """The files to write or remove."""
    digests = {name: file.digest for name, file in wanted.items()}
    names = sorted({*wanted, *agent.record.managed})
    return [name for name in names if _digest(agent.home, name) != digests.get(name)]


def hand_edits(agent: Agent, wanted: dict[str, ManagedFile]) -> list[str]:
    """The edits that an update would destroy, including a file or link in place of a folder."""
    edited = {
        _blocking_parent(agent.home, name) or name
        for name in outdated(agent, wanted)
        if _digest(agent.home, name) not in (None, agent.record.managed.get(name))
    }
    return sorted(edited)


def update(agent: Agent, wanted: dict[str, ManagedFile]) -> Agent:
    """Write the files, first moving each hand edit to `scratch/`."""
    interpreter.record_python(agent.store)
    backup = agent.home / "scratch" / f"replaced-{files.random_hex(3)}"
    for name in hand_edits(agent, wanted):
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.home / name).rename(backup / name)
        agent.note(f"the edited {name} is now {backup / name}")
    for name in outdated(agent, wanted):
        _write_or_remove(agent.home, name, wanted.get(name))
    (agent.home / ".agents/skills").mkdir(parents=True, exist_ok=True)
    return agent.replace(managed={name: file.digest for name, file in wanted.items()})


def rewrite(agent: Agent) -> Agent:
    """Write the files anew from the agent's profile, for example after the repo has moved."""
    from agenthome.project.blueprints import lookup

    return update(agent, expected(agent, lookup.profile_of(agent)))


def _instructions(agent: Agent, role: str, paths: Iterable[str]) -> ManagedFile:
    # Leave out the task's allowed paths: its brief lists them, and they apply only to that task.
    lease = rules.for_agent(agent.replace(task_allow=None))
    return ManagedFile(files.as_bytes(instructions.compose(agent, role, lease, paths)))


def _write_or_remove(home: Path, name: str, file: ManagedFile | None) -> None:
    if file is None:
        (home / name).unlink()
        files.remove_if_empty(*(home / parent for parent in Path(name).parents[:-1]))
    elif file.is_link:
        files.link(home / name, os.fsdecode(file.content))
    else:
        with files.atomic_write(home / name) as output:
            output.write(file.content)
            os.fchmod(output.fileno(), file.mode)


def _load(path: Path) -> ManagedFile:
    if path.is_symlink():
        return ManagedFile(os.fsencode(os.readlink(path)), is_link=True)
    return ManagedFile(path.read_bytes(), stat.S_IMODE(path.stat().st_mode) & 0o777)


def _digest(home: Path, name: str) -> str | None:
    path = home / name
    if _blocking_parent(home, name):
        return _NOT_A_FILE
    if path.exists() and not path.is_symlink() and not path.is_file():
        return _NOT_A_FILE
    return _load(path).digest if os.path.lexists(path) else None


def _blocking_parent(home: Path, name: str) -> str | None:
    """A link or a file where a folder above `name` should be. Never write through one."""
    for parent in reversed(Path(name).parents[:-1]):
        if os.path.lexists(home / parent) and not files.is_real_folder(home / parent):
            return str(parent)
    return None


def _claude_settings(agent: Agent) -> bytes:
    python, home = (shlex.quote(str(path)) for path in (agent.store / "python", agent.home))
    check = f'"$python" {" ".join(interpreter.PYTHON_FLAGS)} -m {write_hook.__name__} {home}'
    # Claude Code blocks the write only on exit status 2. So turn every failure into 2, including a
    # Python that does not start.
    command = f"read -r python < {python} && {check} || exit 2"
    hook = {
        "matcher": "Write|Edit|NotebookEdit",
        "hooks": [{"type": "command", "command": command}],
    }
    return json.dumps({"hooks": {"PreToolUse": [hook]}}, indent=2).encode() + b"\n"
