import io
import zipfile

import pytest
from helpers import raises
from packaging import markers, tags

from agenthome.hosts.setup import bundle

ELF_FOR_ARM, MACH_O = (b"\x7fELF", b"\xb7\x00"), b"\xcf\xfa\xed\xfe"


def platform(version, names):
    wheels = [
        *tags.cpython_tags(version, platforms=names),
        *tags.compatible_tags(version, None, names),
    ]
    facts = {**markers.default_environment(), "python_version": "{}.{}".format(*version)}
    return bundle.Platform(tuple(map(str, wheels)), facts)


def compiled_files(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    assert "agenthome/project/blueprints/builtin/team/blueprint.toml" in archive.namelist()
    compiled = {name: archive.read(name) for name in archive.namelist() if name.endswith(".so")}
    assert {name.split("/")[0] for name in compiled} >= {"msgspec", "psutil"}
    return compiled


@pytest.mark.slow
def test_a_host_on_another_platform_gets_its_own_wheels():
    arm = platform((3, 12), ["manylinux_2_28_aarch64", "manylinux2014_aarch64"])
    for name, content in compiled_files(bundle.for_platform(arm)).items():
        assert (content[:4], content[18:20]) == ELF_FOR_ARM and "-311-" not in name
    mac = platform((3, 13), list(tags.mac_platforms((14, 0), "arm64")))
    for content in compiled_files(bundle.for_platform(mac)).values():
        assert content[:4] in (MACH_O, b"\xca\xfe\xba\xbe")


def test_only_another_platform_needs_a_package_index(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    own = bundle.Platform(tuple(map(str, tags.sys_tags())), markers.default_environment())
    assert compiled_files(bundle.for_platform(own))
    with raises(4, "no_wheels", "msgspec"):
        bundle.for_platform(platform((3, 12), ["manylinux2014_s390x"]))
