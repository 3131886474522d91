"""Where the package managers on this machine download from, and where they keep what they get.

The tools are asked outside the project, since inside it some would run the project's code. The
project's own settings for them are only read, and as they are on main.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from agenthome.git.runner import git
from agenthome.util import commands, files, parallel
from agenthome.util.value import Value

_SECONDS_TO_ANSWER = 20


class Downloads(Value):
    hosts: tuple[str, ...]
    caches: tuple[Path, ...]


class _Tool(Value):
    program: str
    question: tuple[str, ...] = ()
    """Arguments that make it print its settings."""
    host_lines: str = ".*://.*"
    """A pattern for the lines of the answer that name a registry."""
    cache: str = "/.*"
    """A pattern for a line of the answer that is a cache, or that has one as its group."""
    usual_caches: tuple[str, ...] = ()
    """Those that it cannot be asked for, and that are not in the user's cache folder."""


# Pip names its defaults only in its code. They are also those of uv and Poetry.
_ASK_PIP = """
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
given = create_command("install").parse_args([])[0]
print(given.cache_dir, given.index_url, *given.extra_index_urls, sep="\\n")
print(*(link for link in given.find_links if "://" in link), sep="\\n")
print(PyPI.simple_url, f"https://{PyPI.file_storage_domain}")
"""
_GO_SETTINGS = ("GOPROXY", "GOSUMDB", "GOMODCACHE", "GOCACHE")
_CARGO_CACHES = ("registry/", "git/", ".package-cache", ".package-cache-mutate", ".global-cache")
_TOOLS = (
    _Tool(sys.executable, ("-EP", "-c", _ASK_PIP)),
    _Tool("uv", ("cache", "dir")),
    _Tool("uv", ("python", "dir")),
    _Tool("npm", ("config", "list", "--long"), r"(@\S+:)?registry = .*", r'cache = "(.*)".*'),
    _Tool("pnpm", ("store", "path"), cache=r"(/.*)/v\d+"),
    _Tool("yarn", ("config", "get", "registry"), usual_caches=("~/.yarn/berry/",)),
    _Tool("bun", usual_caches=("~/.bun/install/cache/",)),
    _Tool("go", ("env", *_GO_SETTINGS), "[^/].*", usual_caches=("$GOPATH/pkg/",)),
    _Tool("cargo", usual_caches=tuple(f"$CARGO_HOME/{name}" for name in _CARGO_CACHES)),
    _Tool("java", usual_caches=("~/.m2/repository/", "~/.m2/wrapper/", "$GRADLE_USER_HOME/")),
    _Tool("bundle", usual_caches=("~/.bundle/cache/",)),
    _Tool("mix", usual_caches=("~/.hex/packages/",)),
    _Tool("dotnet", usual_caches=("~/.nuget/packages/", "~/.local/share/NuGet/")),
)
_DEFAULT_FOLDERS = {
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
    "XDG_CONFIG_HOME": "~/.config",
}

_USERS_FILES = ("$XDG_CONFIG_HOME/uv/uv.toml", "$CARGO_HOME/config.toml", "~/.yarnrc.yml")
_PROJECTS_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", "pyproject.toml", "Pipfile"),
    *("requirements*.txt", ".cargo/config.toml", "Gemfile"),
)
_REGISTRY_SETTING = re.compile(
    r"""(?mx) ^\s* (
        ((@\S+:)?registry | npmRegistryServer | (extra-)?index-url | index | url) \s*[=:\s]
      | (--(extra-)?index-url | -i) [=\s]
      | source \s+ ["']
    ) .*"""
)
_URL = re.compile(r"https?://[^\s\"',|;]+")


def find(repo: Path, main: str | None, env: Mapping[str, str]) -> Downloads:
    """`env` is the environment in which the agent will run the tools."""
    installed = [tool for tool in _TOOLS if shutil.which(tool.program, path=env["PATH"])]
    answers = parallel.each(lambda tool: _ask(tool, env), installed)
    hosts: list[str] = []
    caches: list[Path] = []
    for tool, lines in zip(installed, answers, strict=True):
        caches += filter(None, (_made(name, env) for name in tool.usual_caches))
        for line in lines:
            if cache := re.fullmatch(tool.cache, line):
                caches += filter(None, [_made(f"{cache[cache.lastindex or 0]}/", env)])
            elif re.fullmatch(tool.host_lines, line):
                hosts += _hosts_in(line)
    for text in _settings_files(repo, main, env):
        for setting in _REGISTRY_SETTING.finditer(text):
            hosts += _hosts_in(setting[0])
    hosts += _cargos_hosts(repo, env)
    return Downloads(tuple(sorted(set(hosts))), tuple(sorted(set(caches))))


def _ask(tool: _Tool, env: Mapping[str, str]) -> list[str]:
    if not tool.question:
        return []
    # A version manager would otherwise download the tool, only to answer this.
    quiet = {**env, "COREPACK_ENABLE_NETWORK": "0", "GOTOOLCHAIN": "local"}
    argv = (tool.program, *tool.question)
    return commands.run(argv, cwd=Path.home(), env=quiet, timeout=_SECONDS_TO_ANSWER).lines


def _hosts_in(text: str) -> Iterator[str]:
    """Only the host is kept, since a URL may hold a token. Go gives one as a bare name."""
    for url in _URL.findall(text) or re.findall(r"^([\w-]+(?:\.[\w-]+)+)$", text):
        with suppress(ValueError):
            host = urlsplit(url).hostname or url
            if re.fullmatch(r"[\w.-]+", host, re.ASCII):
                yield host


def _settings_files(repo: Path, main: str | None, env: Mapping[str, str]) -> Iterator[str]:
    for name in _USERS_FILES:
        yield os.fsdecode(files.read(_expand(name, env)) or b"")
    if main:
        paths = (f":(top,glob)**/{name}" for name in _PROJECTS_FILES)
        options = ("-hIF", "--no-color", "--no-line-number", "--no-column", "-e", "://")
        yield git(repo, "grep", *options, main, "--", *paths, check=False).text.replace(
            "\ufeff", ""
        )


def _cargos_hosts(repo: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Cargo cannot print its settings, but it keeps a folder for each index that it has read."""
    indexes = _expand("$CARGO_HOME/registry/index", env)
    if not any(indexes.glob("*/config.json")) and (repo / "Cargo.toml").exists():
        _ask(_Tool("cargo", ("info", "agenthome")), {**env, "CARGO_NET_RETRY": "0"})
    for config in indexes.glob("*/config.json"):
        yield from _hosts_in(config.parent.name.rpartition("-")[0])
        yield from _hosts_in(config.read_text(errors="replace"))


def _expand(name: str, env: Mapping[str, str]) -> Path:
    top, _, rest = name.partition("/")
    if top.startswith("$"):
        top = (env.get(top[1:]) or _DEFAULT_FOLDERS[top[1:]]).split(os.pathsep)[0]
    return Path(top or "/", rest).expanduser()


def _made(name: str, env: Mapping[str, str]) -> Path | None:
    """A sandbox can only open a path that exists. A name that ends in a slash is a folder."""
    path = _expand(name, env).resolve()
    if name.endswith("/"):
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
    is_too_wide = Path.home().resolve().is_relative_to(path)
    return path if path.exists() and not is_too_wide else None
