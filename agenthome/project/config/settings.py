"""`agenthome.toml`. Project settings override the user's, which override the defaults."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from agenthome.errors import InputError, invalid_file
from agenthome.git.runner import git
from agenthome.project.config import hosts, load, schema
from agenthome.project.config.hosts import HostSettings
from agenthome.results import Strategy
from agenthome.util import path_patterns

FILE = "agenthome.toml"
ANY_HOST = "*"

_MAX_MODEL = 300


class HookSettings(schema.StrictTable):
    identity_create: str = ""
    setup: str = ""
    teardown: str = ""
    identity_delete: str = ""
    notify: str = ""


class LandSettings(schema.StrictTable):
    check: str | None = None
    """None if nobody has chosen. An empty one is the choice to land without a check."""
    tests: tuple[str, ...] | None = None
    review: bool = False
    prove: bool = False
    strategy: Strategy | None = None

    @property
    def command(self) -> str:
        return (self.check or "").strip()


class ForgeSettings(schema.StrictTable):
    kind: Literal["github", "gitea", "none"] | None = None
    url: str = ""


class CustomRuntime(schema.StrictTable):
    command: tuple[str, ...] | None = None
    start_in: Literal["worktree", "home"] | None = None
    env: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    confine: bool = True
    fallback: str | None = None
    model: str | None = None


class SandboxSettings(schema.StrictTable):
    network: bool = True
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()


class Settings(schema.StrictTable):
    homes_dir: str = ""
    main_branch: str = ""
    branch_prefix: str = ""
    runtime: str = "claude-code"
    disposable: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    allow_commands: tuple[str, ...] = ()
    setup_inputs: tuple[str, ...] = ()
    spares: int = 0
    guard: bool = True
    agent_author: bool = True
    fence: bool = True
    command_timeout: int = 1800
    lock_timeout: int = 120
    hooks: HookSettings = HookSettings()
    land: LandSettings = LandSettings()
    forge: ForgeSettings = ForgeSettings()
    runtimes: dict[str, CustomRuntime] = {}
    sandbox: SandboxSettings = SandboxSettings()
    hosts: dict[str, HostSettings] = {}


def user_folder() -> Path:
    import platformdirs

    return platformdirs.user_config_path("agenthome")


def read(path: Path) -> dict[str, Any]:
    """One file's settings, checked but not yet merged."""
    if not path.exists() and not path.is_symlink():
        return {}
    return parse(load.read_text(path), path)


def of_user() -> dict[str, Any]:
    return read(user_folder() / FILE)


def in_commit(repo: Path, commit: str, where: str = FILE) -> dict[str, Any]:
    """The settings that a commit has. A link is followed, as it would be in a checkout."""
    request = f"{commit}:{FILE}\n".encode()
    answer = git(repo, "cat-file", "--batch", "--follow-symlinks", stdin=request, about=[commit])
    header, _, content = answer.raw.partition(b"\n")
    if header.endswith(b" missing"):
        return {}
    if header.startswith(b"symlink "):  # It leaves the repo.
        return read(repo / os.fsdecode(content[:-1]))
    if b" blob " not in header:
        raise invalid_file(where, "is not a file, or a link to one")
    return parse(load.decode(content[:-1], where), where)


def parse(text: str, path: object) -> dict[str, Any]:
    data: dict[str, Any] = load.parse(text, ".toml", path)
    settings = schema.convert(data, Settings, path)
    for key, minimum in (("spares", 0), ("command_timeout", 1), ("lock_timeout", 0)):
        if getattr(settings, key) < minimum:
            raise invalid_file(path, f"'{key}' must be {minimum} or more")
    for name, runtime in settings.runtimes.items():
        # A table with one of the other keys changes a built-in runtime.
        if data["runtimes"][name].keys() <= {"env", "state"}:
            raise invalid_file(path, f"'runtimes.{name}.command' is missing", "Add it.")
        if runtime.command == ():
            raise invalid_file(path, f"'runtimes.{name}.command' is empty")
        check_model(runtime.model, f"{path}: 'runtimes.{name}.model'", "invalid_file")
    for name, host in settings.hosts.items():
        hosts.check(name, data["hosts"][name], host, path)
    if settings.forge.url and not re.fullmatch(r"https?://[^\s@?#/][^\s@?#]*", settings.forge.url):
        example = '"https://git.example.com"'
        hint = f"Give the address of its web pages, with no token, such as {example}."
        raise invalid_file(path, "'forge.url' is not a plain HTTP address", hint)
    for domain in settings.sandbox.domains:
        if domain in ("localhost", "127.0.0.1"):
            hint = f'To reach this machine\'s own ports, use "{ANY_HOST}".'
            raise invalid_file(path, f"'sandbox.domains' cannot open {domain} alone", hint)
        if domain != ANY_HOST and not re.fullmatch(
            r"(\*\.[\w-]+\.)?[\w-]+(\.[\w-]+)*", domain, re.A
        ):
            hint = f'Give only a name, such as "example.org" or "*.example.org", or "{ANY_HOST}".'
            raise invalid_file(
                path, f"'sandbox.domains' has {domain!r:.60}, which is no host", hint
            )
    path_patterns.clean(settings.setup_inputs, f"{path}: setup_inputs")
    path_patterns.clean(settings.land.tests or (), f"{path}: land.tests")
    if any(not pattern.strip("* ") for pattern in settings.allow_commands):
        hint = 'Name each command, such as "pytest *".'
        raise invalid_file(path, "'allow_commands' has an entry that names no command", hint)
    return data


def check_model(name: str | None, where: str, code: str = "usage") -> None:
    """Only the runtime knows its models. But the name must not look like one of its options."""
    if name is None:
        return
    if not (re.fullmatch(r"[^\s-].*", name) and name.isprintable() and len(name) <= _MAX_MODEL):
        hint = "Give the name that the runtime uses, such as sonnet. It cannot start with a dash."
        raise InputError(code, f"{where} is {name!r:.60}, which cannot be a model's name", hint)


def build(data: dict[str, Any]) -> Settings:
    return schema.convert(data, Settings, FILE)


def merge(base: dict[str, Any], overriding: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overriding.items():
        merged[key] = {**merged.get(key, {}), **value} if isinstance(value, dict) else value
    return merged
