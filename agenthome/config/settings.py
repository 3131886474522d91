"""`agenthome.toml`: the project's, over the user's, over the defaults."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agenthome.config import load, schema
from agenthome.state.locate import DEFAULT_HOMES

FILE = "agenthome.toml"


@dataclass(frozen=True)
class Hooks:
    identity_create: str = ""
    setup: str = ""
    teardown: str = ""
    identity_delete: str = ""


@dataclass(frozen=True)
class Land:
    check: str = ""


@dataclass(frozen=True)
class Runtime:
    command: tuple[str, ...]
    env: tuple[str, ...] = ()
    state: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sandbox:
    network: bool = True
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    homes_dir: str = DEFAULT_HOMES
    main_branch: str = ""
    branch_prefix: str = ""
    runtime: str = "claude-code"
    disposable: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    spares: int = 0
    guard: bool = True
    agent_author: bool = True
    fence: bool = True
    command_timeout: int = 1800
    lock_timeout: int = 120
    hooks: Hooks = field(default_factory=Hooks)
    land: Land = field(default_factory=Land)
    runtimes: dict[str, Runtime] = field(default_factory=dict)
    sandbox: Sandbox = field(default_factory=Sandbox)


def user_folder() -> Path:
    import platformdirs

    return platformdirs.user_config_path("agenthome")


def read(path: Path) -> dict[str, Any]:
    """One file's settings, checked but not yet merged."""
    if not path.exists() and not path.is_symlink():
        return {}
    return parse(load.read_text(path), path)


def parse(text: str, path: object) -> dict[str, Any]:
    data: dict[str, Any] = load.parse(text, ".toml", path)
    settings = schema.build(Settings, data, path)
    for key, least in (("spares", 0), ("command_timeout", 1), ("lock_timeout", 0)):
        if getattr(settings, key) < least:
            raise load.invalid(path, f"'{key}' must be {least} or more")
    for name, runtime in settings.runtimes.items():
        if not runtime.command:
            raise load.invalid(path, f"'runtimes.{name}.command' is empty")
    return data


def combine(project: dict[str, Any]) -> Settings:
    merged = read(user_folder() / FILE)
    for key, value in project.items():
        merged[key] = {**merged.get(key, {}), **value} if isinstance(value, dict) else value
    return schema.build(Settings, merged, FILE)
