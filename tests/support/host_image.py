"""An image with only Python, git, tmux and busybox, made from this machine's files."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

from helpers import need, run

NAME = "localhost/agent:test"
PROGRAMS = ("python3", "git", "git-upload-pack", "git-receive-pack", "tmux")


def build(folder):
    need("busybox", *(f"/usr/bin/{name}" for name in PROGRAMS))
    layer = _layer()
    architecture = run(folder, "dpkg", "--print-architecture").stdout.strip()
    config = {
        "architecture": architecture,
        "os": "linux",
        # A cluster also uses this image for the process that holds a Pod's namespaces.
        "config": {"Env": ["PATH=/usr/bin", "LANG=C.UTF-8"], "Cmd": ["sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [NAME], "Layers": ["layer.tar"]}]
    with tarfile.open(folder / "image.tar", "w") as image:
        _add(image, "layer.tar", layer)
        _add(image, "config.json", json.dumps(config).encode())
        _add(image, "manifest.json", json.dumps(manifest).encode())
    return folder / "image.tar"


def _layer():
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    busybox = run("/", "sh", "-c", "command -v busybox").stdout.strip()
    programs = {f"/usr/bin/{name}": f"/usr/bin/{name}" for name in (*PROGRAMS, python.name)}
    programs["/usr/bin/busybox"] = busybox
    linked = subprocess.run(
        ["ldd", *programs.values(), *library.glob("lib-dynload/*.so")],
        capture_output=True,
        text=True,
    )
    # The image has /lib as a link to /usr/lib, as Debian does.
    shared = {f"/usr{p.removeprefix('/usr')}": p for p in re.findall(r"(/\S+) \(0x", linked.stdout)}
    trees = (library, "/usr/lib/git-core", "/usr/lib/terminfo", "/usr/lib/locale/C.utf8")
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, mode in (("tmp", 0o1777), ("root", 0o700), ("usr/bin", 0o755), ("etc", 0o755)):
            _add(tar, name, type=tarfile.DIRTYPE, mode=mode)
        for name in ("bin", "lib", "lib64"):
            _add(tar, name, type=tarfile.SYMTYPE, linkname=f"usr/{name}")
        for name, source in (programs | shared).items():
            if name in programs and os.path.islink(source):
                tar.add(source, name[1:])
            else:
                _add(tar, name[1:], Path(source).read_bytes(), mode=0o755)
        for tree in trees:
            tar.add(tree, filter=lambda m: None if re.search("/(test$|config-3)", m.name) else m)
        for applet in run("/", busybox, "--list").stdout.split():
            if f"/usr/bin/{applet}" not in programs:
                _add(tar, f"usr/bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
        _add(tar, "etc/passwd", b"root:x:0:0::/root:/bin/sh\n")
    return buffer.getvalue()


def _add(tar, name, content=b"", **fields):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    for key, value in fields.items():
        setattr(member, key, value)
    tar.addfile(member, io.BytesIO(content))
