"""The copies of packages that npm, pnpm and yarn keep outside the project."""

import base64
import hashlib
import json
import os
import posixpath
import re
import stat
import tarfile
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs

from agenthome.project.toolchains.definition import table_at
from agenthome.util import files

NPM, PNPM, YARN = ".package-lock.json", ".modules.yaml", ".yarn-integrity"

_YARN_OWN_FILES = (".yarn-metadata.json", ".yarn-tarball.tgz")
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, EOFError, tarfile.TarError, zlib.error)


class Originals:
    """For the install that wrote this receipt."""

    def __init__(self, receipt: Path) -> None:
        self._receipt = receipt

    def of(self, package: Path) -> dict[str, str] | None:
        """The checksum of each file that the package came with. None if that is not known."""
        readers = {NPM: self._from_npm, PNPM: self._from_pnpm, YARN: self._from_yarn}
        with suppress(*_UNREADABLE):
            return readers[self._receipt.name](package) or None
        return None

    def listed_in(self, modules: Path) -> list[Path]:
        """The packages that npm says it has put in this folder."""
        return [path for path in self._npm_packages if path.is_relative_to(modules)]

    def is_linked_from_store(self, modules: Path, path: str, info: os.stat_result) -> bool:
        """pnpm's files are hard links, whose ctime changes with every other project's install."""
        if info.st_nlink < 2 or not stat.S_ISREG(info.st_mode) or not self._pnpm_store:
            return False
        digest = checksum(f"{modules}/{path}")
        stored = f"{self._pnpm_store}/files/{digest[:2]}/{digest[2:]}"
        for candidate in (stored, f"{stored}-exec"):
            with suppress(OSError):
                if os.path.samestat(os.stat(candidate), info):
                    return True
        return False

    def _from_npm(self, package: Path) -> dict[str, str]:
        algorithm, digest = _parse_integrity(self._npm_packages[package]["integrity"])
        cache = Path(os.environ.get("npm_config_cache") or Path.home() / ".npm")  # noqa: SIM112
        tarball = cache / "_cacache/content-v2" / algorithm / digest[:2] / digest[2:4] / digest[4:]
        found = {}
        with tarfile.open(tarball, "r|*") as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    name = posixpath.normpath(member.name.partition("/")[2])
                    name = re.sub(r"(^|/)\.gitignore$", r"\1.npmignore", name)  # As npm does.
                    found[name] = hashlib.sha512(content.read()).hexdigest()
        return found

    def _from_pnpm(self, package: Path) -> dict[str, str]:
        name, version = _name_and_version(package)
        indexes = self._pnpm_indexes[f"{name.replace('/', '+')}@{version}.json"]
        (listed,) = (json.loads(index.read_bytes())["files"] for index in indexes)
        return {path: _parse_integrity(listed[path]["integrity"])[1] for path in listed}

    def _from_yarn(self, package: Path) -> dict[str, str]:
        name, version = _name_and_version(package)
        copy = self._yarn_copies[f"npm-{name.replace('/', '-')}-{version}"] / "node_modules" / name
        return {
            path: checksum(f"{copy}/{path}")
            for path, info in files.walk(copy)
            if stat.S_ISREG(info.st_mode) and path not in _YARN_OWN_FILES
        }

    @cached_property
    def _yarn_copies(self) -> dict[str, Path]:
        # The second is root's.
        caches = (platformdirs.user_cache_path("yarn"), Path("/usr/local/share/.cache/yarn"))
        copies = (copy for cache in reversed(caches) for copy in cache.glob("v6/npm-*"))
        return {re.sub(r"(-[0-9a-f]{40})?(-integrity)?$", "", copy.name): copy for copy in copies}

    @cached_property
    def _npm_packages(self) -> dict[Path, Any]:
        with suppress(*_UNREADABLE):
            packages = table_at(json.loads(self._receipt.read_bytes()), "packages")
            return {self._receipt.parent.parent / path: about for path, about in packages.items()}
        return {}

    @cached_property
    def _pnpm_store(self) -> str:
        text = os.fsdecode(files.read(self._receipt) or b"") if self._receipt.name == PNPM else ""
        match = re.search(r'(?m)^\s*"?storeDir"?: "?([^"\n]+)', text)
        return match[1] if match else ""

    @cached_property
    def _pnpm_indexes(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for index in Path(self._pnpm_store).glob("index/*/*.json"):
            found.setdefault(index.name.partition("-")[2], []).append(index)
        return found


def checksum(path: Path | str) -> str:
    """Empty for anything but a readable file."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(path).st_mode):
            with open(path, "rb", buffering=0) as file:
                hasher = hashlib.sha512()
                while chunk := file.read(1 << 16):
                    hasher.update(chunk)
                return hasher.hexdigest()
    return ""


def _name_and_version(package: Path) -> tuple[str, str]:
    manifest = json.loads((package / "package.json").read_bytes())
    return str(manifest["name"]), str(manifest["version"])


def _parse_integrity(integrity: object) -> tuple[str, str]:
    algorithm, _, encoded = str(integrity).split()[-1].partition("-")
    return algorithm, base64.b64decode(encoded).hex()
