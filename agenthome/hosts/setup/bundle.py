"""A zip file of agenthome and its libraries, for one host's Python and platform.

A library is copied from this install if its wheel also fits the host. For the others, pip fetches
the host's wheel of the same version to this machine, since the host may have no internet.
"""

import hashlib
import io
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import platformdirs
from packaging.requirements import Requirement
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name

from agenthome.errors import FailedError, short_list
from agenthome.hosts.setup import release
from agenthome.util import commands, files
from agenthome.util.value import Value


class Platform(Value):
    tags: tuple[str, ...]
    """The wheels that it can use, best first."""
    markers: dict[str, str]


def of_library(name: str) -> bytes:
    return _zipped(_contents(metadata.distribution(name)))


def for_platform(platform: Platform) -> bytes:
    key = hashlib.sha256(" ".join(platform.tags).encode()).hexdigest()[:12]
    cached = platformdirs.user_cache_path("agenthome") / f"bundles/{release.name()}-{key}.zip"
    if content := files.read(cached):
        return content
    contents = {path: source.read_bytes() for path, source in release.own_files().items()}
    to_fetch = []
    for requirement, installed in _libraries(platform).items():
        if installed and _fits(installed, platform):
            contents |= _contents(installed)
        else:
            to_fetch.append(requirement)
    content = _zipped(contents | dict(_fetch(to_fetch, platform) if to_fetch else ()))
    for old in cached.parent.glob(f"*-{key}.zip"):
        old.unlink(missing_ok=True)
    files.write(cached, content)
    return content


def _libraries(platform: Platform) -> dict[str, metadata.Distribution | None]:
    """Each requirement that applies on the host, with this machine's copy if there is one."""
    found: dict[str, metadata.Distribution | None] = {}
    # Only the lead uses these.
    seen, pending = {"gitpython", "pip", "textual"}, list(metadata.requires("agenthome") or ())
    while pending:
        needed = Requirement(pending.pop())
        applies = not needed.marker or needed.marker.evaluate({**platform.markers, "extra": ""})
        if not applies or canonicalize_name(needed.name) in seen:
            continue
        seen.add(canonicalize_name(needed.name))
        try:
            installed = metadata.distribution(needed.name)
        except metadata.PackageNotFoundError:
            found[f"{needed.name}{needed.specifier}"] = None
        else:
            found[f"{needed.name}=={installed.version}"] = installed
            pending += installed.requires or ()
    return found


def _fits(installed: metadata.Distribution, platform: Platform) -> bool:
    """A wheel for plain `linux` was built on this machine, and may need its system libraries."""
    lines = (installed.read_text("WHEEL") or "").splitlines()
    tags = (tag for line in lines if line.startswith("Tag: ") for tag in parse_tag(line[5:]))
    portable = {str(tag) for tag in tags if not tag.platform.startswith("linux_")}
    return bool(installed.files and portable.intersection(platform.tags))


def _contents(installed: metadata.Distribution) -> dict[str, bytes]:
    contents = {}
    for path in installed.files or ():
        if not {"..", "__pycache__"}.intersection(path.parts) and path.name != "direct_url.json":
            with suppress(FileNotFoundError):
                contents[str(path)] = path.read_binary()
    return contents


def _fetch(requirements: list[str], platform: Platform) -> Iterator[tuple[str, bytes]]:
    _, abis, platforms = zip(*(tag.split("-") for tag in platform.tags), strict=True)
    options = [
        *("--no-deps", "--only-binary=:all:", "--no-input", "--disable-pip-version-check"),
        f"--python-version={platform.markers['python_version']}",
        *(f"--abi={abi}" for abi in dict.fromkeys(abis)),
        *(f"--platform={name}" for name in dict.fromkeys(platforms)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-P", "-m", "pip", "download", f"--dest={folder}", *options]
        ran = commands.run([*pip, "--", *requirements])
        if not ran.ok:
            wanted = f"{short_list(requirements)} for {platform.tags[0]}"
            why = ran.stderr.strip().rpartition("\n")[2]
            hint = "This machine needs a package index for that, once. Check pip's settings."
            raise FailedError("no_wheels", f"pip could not fetch {wanted}: {why}", hint)
        for wheel in Path(folder).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                yield from ((n, archive.read(n)) for n in archive.namelist() if n[-1] != "/")


def _zipped(contents: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()
