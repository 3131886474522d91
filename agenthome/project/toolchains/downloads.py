"""Where the package managers on this machine download from, and where they keep what they get.

The tools are asked outside the project, since inside it some would run the project's code. The
project's own settings for them are only read, and as they are on main.
"""

import fnmatch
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
    manifests: tuple[str, ...] = ()
    """If the project has such a file, a missing cache is made, since a sandbox cannot make it."""
    question: tuple[str, ...] = ()
    """Arguments that make it print its settings."""
    host_lines: str = ".*://.*"
    """A pattern for the lines of the answer that name a registry."""
    cache_lines: str = "(/.*)"
    """A pattern for the lines of the answer that name a cache, with that as its group."""
    holds_more: bool = False
    """Whether its folders also have programs or settings. Only a project that uses it gets them."""
    caches: tuple[str, ...] = ()
    """Those outside the user's cache folder that it cannot name. Folders end in a slash."""


# Pip names its defaults only in its code. They are also those of uv and Poetry.
_ASK_PIP = """
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
given = create_command("install").parse_args([])[0]
print(given.cache_dir, given.index_url, *given.extra_index_urls, sep="\\n")
print(*(link for link in given.find_links if "://" in link), sep="\\n")
print(PyPI.simple_url, f"https://{PyPI.file_storage_domain}")
"""
_ASK_GO = ("env", "GOPROXY", "GOSUMDB", "GOMODCACHE", "GOCACHE")
_ASK_NPM = ("config", "list", "--long")
_CARGO_CACHES = ("registry/", "git/", ".package-cache", ".package-cache-mutate", ".global-cache")
_PYTHON, _NODE = ("pyproject.toml", "setup.py", "requirements.txt"), ("package.json",)
_CARGO = _Tool("cargo", ("Cargo.toml",), caches=tuple(f"$CARGO_HOME/{n}" for n in _CARGO_CACHES))
_TOOLS = (
    _Tool(sys.executable, _PYTHON, ("-EP", "-c", _ASK_PIP)),
    _Tool("uv", _PYTHON, ("cache", "dir")),
    _Tool("uv", _PYTHON, ("python", "dir"), holds_more=True),
    _Tool("npm", _NODE, _ASK_NPM, r"(@\S+:)?registry = .*", r'cache = "(.*)".*'),
    _Tool("pnpm", _NODE, ("store", "path"), cache_lines=r"(/.*)/v\d+"),
    _Tool("yarn", ("yarn.lock",), ("config", "get", "registry"), caches=("~/.yarn/berry/",)),
    _Tool("bun", _NODE, caches=("~/.bun/install/cache/",)),
    _Tool("go", ("go.mod",), _ASK_GO, "[^/].*", caches=("$GOPATH/pkg/",)),
    _CARGO,
    _Tool("java", ("pom.xml",), caches=("~/.m2/repository/", "~/.m2/wrapper/")),
    _Tool(
        "java",
        ("build.gradle", "build.gradle.kts"),
        holds_more=True,
        caches=("$GRADLE_USER_HOME/",),
    ),
    _Tool("gem", ("Gemfile",), ("env", "home"), holds_more=True),
    _Tool("docker", ("Dockerfile*", "*compose.y*ml"), caches=("~/.docker/buildx/",)),
    _Tool("mix", ("mix.exs",), caches=("~/.hex/packages/",)),
    _Tool("dotnet", ("*.sln", "*proj"), caches=("~/.nuget/packages/", "~/.local/share/NuGet/")),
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
    tracked = git(repo, "ls-tree", "-rz", "--name-only", main).fields if main else []
    file_names = {path.rpartition("/")[2] for path in tracked}
    used = {tool for tool in _TOOLS if any(fnmatch.filter(file_names, m) for m in tool.manifests)}
    wanted = (tool for tool in _TOOLS if tool in used or not tool.holds_more)
    installed = [tool for tool in wanted if shutil.which(tool.program, path=env["PATH"])]
    answers = parallel.each(lambda tool: _ask(tool, env), installed)
    hosts: list[str] = []
    caches: list[Path] = []
    for tool, lines in zip(installed, answers, strict=True):
        names = list(tool.caches)
        for line in lines:
            if cache := re.fullmatch(tool.cache_lines, line):
                names.append(f"{cache[1]}/")
            elif re.fullmatch(tool.host_lines, line):
                hosts += _hosts_in(line)
        caches += _existing(names, env, make=tool in used)
        if tool is _CARGO:
            hosts += _cargos_hosts(env, is_used=tool in used)
    for text in _settings_files(repo, main, env):
        for setting in _REGISTRY_SETTING.finditer(text):
            hosts += _hosts_in(setting[0])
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
        found = git(repo, "grep", *options, main, "--", *paths, check=False)
        yield found.text.replace("\ufeff", "")


def _cargos_hosts(env: Mapping[str, str], *, is_used: bool) -> Iterator[str]:
    """Cargo cannot print its settings, but it keeps a folder for each index that it has read."""
    indexes = _expand("$CARGO_HOME/registry/index", env)
    if is_used and not any(indexes.glob("*/config.json")):  # Any question makes it read one.
        _ask(_CARGO.replace(question=("info", "agenthome")), {**env, "CARGO_NET_RETRY": "0"})
    for config in indexes.glob("*/config.json"):
        yield from _hosts_in(config.parent.name.rpartition("-")[0])
        yield from _hosts_in(config.read_text(errors="replace"))


def _expand(name: str, env: Mapping[str, str]) -> Path:
    top, _, rest = name.partition("/")
    if top.startswith("$"):
        top = (env.get(top[1:]) or _DEFAULT_FOLDERS[top[1:]]).split(os.pathsep)[0]
    return Path(top or "/", rest).expanduser()


def _existing(names: list[str], env: Mapping[str, str], *, make: bool) -> Iterator[Path]:
    for name in names:
        path = _expand(name, env).resolve()
        if make and name.endswith("/"):
            with suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
        if path.exists() and not Path.home().resolve().is_relative_to(path):
            yield path
