"""Whether an earlier install can stand in for a new one. When in doubt, the answer is no.

It can if `setup` only runs installers that follow a lock file, and nothing that they ran or copied
came from the project's source. Then the input files and the tools decide the result.
"""

import csv
import json
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from agenthome.errors import InputError
from agenthome.project.config import load
from agenthome.project.toolchains.definition import table_at
from agenthome.util import files
from agenthome.util.value import Value

USER_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml")
USER_CONFIG = ("pnpm/rc", "pnpm/config.yaml", "uv/uv.toml", "pypoetry/config.toml")
_NODE_SETTINGS = (*USER_SETTINGS, "pnpm-workspace.yaml")
_NODE_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")
_NODE_BUILD = ("binding.gyp", ".pnpmfile.cjs", ".pnpmfile.mjs", "package.yaml", "package.json5")
_PYTHON_BUILD = ("setup.py", "setup.cfg", "hatch.toml", "pdm_build.py")
# The names of the files that installers and version managers read, in any folder.
_INPUTS = (
    *("package.json", ".yarnclean", ".env.yarn", *_NODE_SETTINGS, *_NODE_LOCKS, *_NODE_BUILD),
    *("pyproject.toml", "MANIFEST.in", *_PYTHON_BUILD),
    *("uv.lock", "uv.toml", "poetry.lock", "poetry.toml"),
    *("Cargo.toml", "Cargo.lock", "go.mod", "go.sum", "go.work"),
    *(".nvmrc", ".node-version", ".python-version", ".tool-versions", "mise.toml", ".mise.toml"),
)


class Installer(Value):
    program: str
    arguments: str
    """A pattern. It allows no option that names a file, or that builds the project."""
    lock_files: tuple[str, ...]
    interpreter: str = ""
    product: str = ""
    """The folder that it makes. Without it, the packages are somewhere that is not kept."""


_NODE_OPTION = (
    r"( (-s|--(silent|quiet|offline|prefer-offline|ignore-scripts|ignore-engines|non-interactive"
    r"|no-(audit|fund|progress|optional)|legacy-peer-deps|prod|production|workspaces|recursive"
    r"|include-workspace-root|(omit|include|loglevel|reporter|audit|fund|progress)[= ]\w+)))*"
)
_PYTHON_OPTION = (
    r"( (-[qn]|--(quiet|offline|dev|sync|locked|frozen|inexact|compile|compile-bytecode"
    r"|all-(packages|extras|groups)|no-(dev|default-groups|install-project|install-workspace)"
    r"|no-(progress|cache|interaction|ansi|root)|python[= ][\d.]+"
    r"|(group|no-group|only-group|extra|extras|package|with|without|only)[= ][\w.,-]+)))*"
)
_NODE = {"interpreter": "node", "product": "node_modules"}
_PYTHON = {"interpreter": "python3", "product": ".venv"}
_FROZEN = f"(install|i){_NODE_OPTION} --(frozen-lockfile|immutable){_NODE_OPTION}"
_INSTALLERS = (
    Installer("npm", f"ci{_NODE_OPTION}", ("package-lock.json", "npm-shrinkwrap.json"), **_NODE),
    Installer("pnpm", _FROZEN, ("pnpm-lock.yaml",), **_NODE),
    Installer("yarn", _FROZEN, ("yarn.lock",), **_NODE),
    Installer("uv", f"sync(?=.* --(locked|frozen)){_PYTHON_OPTION}", ("uv.lock",), **_PYTHON),
    Installer("poetry", f"(install|sync){_PYTHON_OPTION}", ("poetry.lock",), **_PYTHON),
    Installer("cargo", "fetch --locked", ("Cargo.lock",)),
    Installer("go", "mod download", ("go.mod",)),
)
_VARIABLES = r"((CI|HUSKY|NODE_ENV|UV_LINK_MODE|POETRY_VIRTUALENVS_IN_PROJECT)=\w+ )*"
_IN_FOLDER = re.compile(r"\(cd ((?:\./)?\w[\w.-]*(?:/\w[\w.-]*)*) && ([^()&;\n]+)\)")

_DEPENDENCY_SCRIPTS = ("preinstall", "install", "postinstall")
_PROJECT_SCRIPTS = (
    *_DEPENDENCY_SCRIPTS,
    *("prepublish", "preprepare", "prepare", "postprepare", "dependencies", "pnpm:devPreinstall"),
)
_ONLY_INSTALLS_HOOKS = re.compile(r"husky( install)?|lefthook install|simple-git-hooks")
# A dependency's script can read the project too, as Prisma's does. These only fetch or build their
# own binary, or print a message.
_SELF_CONTAINED = re.compile(
    r"esbuild|fsevents|sharp|core-js(-pure)?|@swc/core|@parcel/watcher|@tailwindcss/oxide"
    r"|unrs-resolver|protobufjs|es5-ext|workerd|bcrypt|better-sqlite3|sqlite3|msgpackr-extract"
    r"|lmdb|bufferutil|utf-8-validate|@biomejs/biome"
)
# What in a Node manifest, lock file or settings file brings in code from the project.
_LOCAL_CODE = re.compile(
    r"""["'@\s](file|portal|exec):|git\+file:|@patch:(?!.*builtin<)|patchedDependencies|pnpmfile"""
    r"|injected|inject-?workspace|install-links|^plugins:|onload-script|script-shell|node-options",
    re.IGNORECASE | re.MULTILINE,
)
_INSTALLED_MANIFEST = re.compile(r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/]+)/package\.json")

_PLAIN_BACKENDS = (
    *("uv_build", "hatchling.build", "flit_core.buildapi", "poetry.core.masonry.api"),
    *("pdm.backend", "setuptools.build_meta"),
)
_BUILD_KEYS = re.compile(r'"(hooks|cmdclass|ext-modules|backend-path|script|run-setuptools)":')
_POINTS_TO_SOURCE = re.compile(r"[^/]+\.dist-info/.*|[^/]+\.pth|_+editable_[^/]+\.py|.*\.pyc")


def is_input(path: str) -> bool:
    return path.rpartition("/")[2] in _INPUTS or "/.yarn/" in f"/{path}"


def installers(setup: str, inputs: Collection[str]) -> list[Installer]:
    """What `setup` runs. Empty unless each of its commands installs from one of the `inputs`."""
    commands = [(f"{Path(folder)}/", command) for folder, command in _IN_FOLDER.findall(setup)]
    commands += [("", command) for command in re.split(r"&&|;|\n", _IN_FOLDER.sub("", setup))]
    found = []
    for folder, command in commands:
        if command.strip():
            installer = _installer_of(" ".join(command.split()))
            if not (installer and any(folder + name in inputs for name in installer.lock_files)):
                return []
            found.append(installer)
    return found


def _installer_of(command: str) -> Installer | None:
    for installer in _INSTALLERS:
        if re.fullmatch(f"{_VARIABLES}{installer.program} {installer.arguments}", command):
            return installer
    return None


def python_layout(worktree: Path, paths: Collection[str]) -> list[str]:
    """The names from which a build backend works out what an editable install points to."""
    tops = {path.rpartition("/")[0] for path in paths if path.endswith("pyproject.toml")}
    # The build fails without a file that the manifest names, such as a readme.
    named = set()
    for top in tops:
        text = os.fsdecode(files.read(worktree / top / "pyproject.toml") or b"")
        named |= {os.path.normpath(os.path.join(top, name)) for name in re.split("[\"']", text)}
    layout = named.intersection(paths)
    for path in paths:
        folder, _, name = path.rpartition("/")
        if name.endswith(".py"):
            layout.add(path if folder in tops or name == "__init__.py" else folder)
        elif folder in tops and name.upper().startswith(("README", "LICEN")):
            layout.add(path)
    return sorted(layout)


def may_hold_source(worktree: Path, inputs: Iterable[str], installed: Collection[str]) -> bool:
    """Whether the `installed` files may depend on more of the project than its `inputs`."""
    has_node = any("node_modules" in path for path in installed)
    with suppress(InputError, ValueError, OSError, csv.Error):
        return any(_brings_in_source(worktree, path, has_node) for path in inputs) or any(
            _was_made_from_source(worktree, path) for path in installed
        )
    return True


def _brings_in_source(worktree: Path, path: str, has_node: bool) -> bool:
    file = worktree / path
    if file.name == "uv.lock":  # A wheel that is given by its path, or found in a folder.
        return bool(re.search(r'\bpath = "|registry = "(?!http)', file.read_text(errors="replace")))
    if not has_node:
        return False
    if file.name == "package.json":
        package = table_at(load.read(file))
        scripts = _scripts(package, _PROJECT_SCRIPTS)
        rest = json.dumps({key: value for key, value in package.items() if key != "scripts"})
        dependencies = json.dumps([value for key, value in package.items() if "ependencies" in key])
        return (
            not all(map(_ONLY_INSTALLS_HOOKS.fullmatch, scripts))
            # Whether a workspace's program gets a launcher, and which, depends on its file.
            or ("/" in path and "bin" in package)
            or bool(_LOCAL_CODE.search(rest))
            or bool(re.search(r'": "(\.\.?|~)?/', dependencies))
        )
    if file.name in (*_NODE_SETTINGS, *_NODE_LOCKS):
        return bool(_LOCAL_CODE.search(file.read_text(errors="replace")))
    return file.name in _NODE_BUILD


def _was_made_from_source(worktree: Path, path: str) -> bool:
    if path.endswith("/package.json") and (match := _INSTALLED_MANIFEST.fullmatch(path)):
        scripts = _scripts(json.loads((worktree / path).read_bytes()), _DEPENDENCY_SCRIPTS)
        return bool(scripts) and not _SELF_CONTAINED.fullmatch(match[1])
    if not path.endswith(".dist-info/direct_url.json"):
        return False
    origin = table_at(json.loads((worktree / path).read_bytes()))
    url = urlsplit(str(origin.get("url")))
    if url.scheme != "file":
        return False
    source = Path(unquote(url.path)).resolve()
    if not (table_at(origin, "dir_info").get("editable") and source.is_relative_to(worktree)):
        return True
    project = load.read(source / "pyproject.toml")
    return _runs_own_build(source, project) or _has_copies((worktree / path).parent, project)


def _runs_own_build(source: Path, project: Any) -> bool:
    system, tool = table_at(project, "build-system"), table_at(project, "tool")
    settings = [system, *(tool.get(name) for name in ("hatch", "setuptools", "pdm", "poetry"))]
    return (
        system.get("build-backend", "setuptools.build_meta") not in _PLAIN_BACKENDS
        or len(system.get("requires", ())) > 1 + ("wheel" in system.get("requires", ()))
        or bool(table_at(project, "project").get("dynamic"))
        or "build" in table_at(tool, "poetry")
        or bool(_BUILD_KEYS.search(json.dumps(settings, default=str)))
        or any((source / name).exists() for name in _PYTHON_BUILD)
    )


def _has_copies(dist_info: Path, project: Any) -> bool:
    """Even an editable install copies data files, and whatever is included by force."""
    launchers = {
        *table_at(project, "project", "scripts"),
        *table_at(project, "project", "gui-scripts"),
        *(k for k, v in table_at(project, "tool", "poetry", "scripts").items() if type(v) is str),
    }
    with (dist_info / "RECORD").open() as record:
        names = [row[0].removeprefix(f"{dist_info.parent}/") for row in csv.reader(record) if row]
    return not all(
        _POINTS_TO_SOURCE.fullmatch(name) or name.rpartition("/bin/")[2] in launchers
        for name in names
    )


def _scripts(package: object, names: Iterable[str]) -> list[str]:
    scripts = table_at(package, "scripts")
    return [str(scripts[name]) for name in names if scripts.get(name)]
