"""Registries that each have one package, `greet`, and a user whose tools are set to them."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager

from helpers import eventually, process, write

# A sandbox has a localhost of its own, so these get another address on the loopback device.
ADDRESS = "198.51.100.7"
URL = f"http://{ADDRESS}:8098"


def _zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return buffer.getvalue()


def _python():
    name, info = "greet-1.0-py3-none-any.whl", "greet-1.0.dist-info"
    wheel = {
        "greet.py": "WORD = 'hello'\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    page = f'<!DOCTYPE html><a href="{name}">{name}</a>'
    return {"simple/greet/index.html": page, f"simple/greet/{name}": _zip(wheel)}


def _node():
    package = {"name": "greet", "version": "1.0.0"}
    files = {
        "package/package.json": json.dumps(package),
        "package/index.js": "exports.word='hello'",
    }
    tarball = _tar(files)
    dist = {"tarball": f"{URL}/npm/greet.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}
    versions = {"1.0.0": package | {"dist": dist}}
    about = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {"npm/greet": json.dumps(about), "npm/greet.tgz": tarball}


def _cargo():
    manifest = '[package]\nname = "greet"\nversion = "1.0.0"\n'
    library = 'pub const WORD: &str = "hello";'
    crate = _tar({"greet-1.0.0/Cargo.toml": manifest, "greet-1.0.0/src/lib.rs": library})
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}}
    return {
        "cargo/config.json": json.dumps({"dl": f"{URL}/crates"}),
        "cargo/gr/ee/greet": json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()}),
        "crates/greet/1.0.0/download": crate,
    }


def _go():
    module, top = "module example.org/greet\n", "example.org/greet@v1.0.0"
    files = {f"{top}/go.mod": module, f"{top}/greet.go": 'package greet\nconst Word = "hello"\n'}
    parts = {"list": "v1.0.0\n", "v1.0.0.info": '{"Version":"v1.0.0"}'}
    parts |= {"v1.0.0.mod": module, "v1.0.0.zip": _zip(files)}
    return {f"go/example.org/greet/@v/{name}": content for name, content in parts.items()}


USERS_SETTINGS = {
    ".config/pip/pip.conf": f"[global]\nindex-url = {URL}/simple\ntrusted-host = {ADDRESS}\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "{URL}/simple"\ndefault = true\n',
    ".npmrc": f"registry={URL}/npm/\naudit=false\nupdate-notifier=false\nfetch-retries=0\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
    f'[source.ours]\nregistry = "sparse+{URL}/cargo/"\n',
    ".config/go/env": f"GOPROXY={URL}/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n",
}


@contextmanager
def serving(lab):
    folder = lab.folder / "registries"
    write(folder, _python() | _node() | _cargo() | _go())
    write(lab.user, USERS_SETTINGS)
    lab.inside("ip", "address", "add", f"{ADDRESS}/32", "dev", "lo")
    server = (sys.executable, "-m", "http.server", "-d", folder, "-b", ADDRESS, "8098")
    with process(*lab.entering, *server, stderr=subprocess.DEVNULL):
        ask = f"import urllib.request as r; r.urlopen('{URL}')"
        eventually(lambda: lab.inside(sys.executable, "-c", ask, status=None).returncode == 0)
        yield
