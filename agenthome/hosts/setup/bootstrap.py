"""The script that puts agenthome on a host. It runs there before anything is installed.

Its arguments are a command and a folder, and a zip file follows on stdin.
"""

import importlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path


def describe(scratch: Path, archive: zipfile.ZipFile) -> None:
    """Print which wheels this Python can use. The zip has the `packaging` library."""
    archive.extractall(scratch)
    sys.path.insert(0, str(scratch))
    tags, markers = (importlib.import_module(f"packaging.{name}") for name in ("tags", "markers"))
    wheel_tags = [str(tag) for tag in tags.sys_tags()]
    print(json.dumps({"tags": wheel_tags, "markers": markers.default_environment()}))


def install(scratch: Path, archive: zipfile.ZipFile, target: Path) -> None:
    """Make a virtualenv by hand, since many systems lack a working `venv` module."""
    new, python = scratch / "new", Path(os.path.realpath(sys.executable))
    (new / "bin").mkdir(parents=True)
    # The link names the exact Python, so that it breaks if the host's is replaced by another.
    (new / "bin/python").symlink_to(python)
    config = f"home = {python.parent}\ninclude-system-site-packages = false\n"
    (new / "pyvenv.cfg").write_text(config)
    archive.extractall(sysconfig.get_path("purelib", "venv", vars={"base": str(new)}))
    _do_without_libpthread(new)
    imports = "import agenthome.hosts.far_side.serve, agenthome.cli.main, psutil, yaml"
    if subprocess.run([new / "bin/python", "-EP", "-c", imports]).returncode:
        sys.exit(1)
    if not (target / "bin/python").exists():
        shutil.rmtree(target, ignore_errors=True)
    try:
        new.rename(target)
    except OSError:
        if not (target / "bin/python").exists():  # Otherwise another install was quicker.
            raise


def _do_without_libpthread(folder: Path) -> None:
    """Since glibc 2.34 that library is empty, so a minimal image may lack it. Wheels still ask."""
    library, version = b"libpthread.so.0\0", re.findall(r"\d+", platform.libc_ver()[1])
    load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libpthread.so.0')"]
    if tuple(map(int, version)) >= (2, 34) and subprocess.run(load, capture_output=True).returncode:
        stand_in = b"libc.so.6".ljust(len(library), b"\0")
        for path in folder.rglob("*.so"):
            path.write_bytes(path.read_bytes().replace(library, stand_in))


def main(command: str, target: Path) -> None:
    archive = zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()))
    target.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        if command == "describe":
            describe(Path(scratch), archive)
        else:
            install(Path(scratch), archive, target)


if __name__ == "__main__":
    main(sys.argv[2], Path(sys.argv[3]))
