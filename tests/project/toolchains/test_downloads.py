"""The registries and the caches that a confined agent gets."""

import os
from pathlib import Path

import pytest
from helpers import commit, need, saved_forms, write

from agenthome.project.toolchains import downloads


def found(repo):
    return downloads.find(repo, "main", {key: os.environ[key] for key in ("PATH", "HOME")})


def test_the_tools_name_their_own_settings_and_no_token_is_kept(repo):
    need("npm")
    user = Path.home()
    npmrc = "registry=https://me:token@npm.example.org/a\n@our:registry=https://scope.example.org\n"
    pip = "[global]\nindex-url = https://me:token@pip.example.org/simple\n"
    write(user, {".npmrc": f"{npmrc}cache={user}/kept here\n", ".config/pip/pip.conf": pip})
    commit(repo, {"web/package.json": "{}"})
    result = found(repo)
    assert {"npm.example.org", "scope.example.org", "pip.example.org"} <= set(result.hosts)
    assert user / "kept here" in result.caches and "token" not in str(result.hosts)
    assert not (user / ".m2").exists() and not (user / "go").exists()


def test_a_cache_is_never_the_whole_home_folder(repo):
    need("npm")
    write(Path.home(), {".npmrc": f"cache={Path.home()}\n"})
    assert Path.home() not in found(repo).caches


@pytest.mark.parametrize("form", ["bom", "crlf"])
def test_the_project_names_registries_on_main_but_no_other_host(repo, form):
    files = {
        ".npmrc": "registry=https://npm.example.org/\n# registry=https://comment.example.org\n",
        "api/requirements-dev.txt": "--extra-index-url https://extra.example.org/simple\n",
        "pyproject.toml": "[project.urls]\nsource = 'https://page.example.org'\n"
        "[[tool.uv.index]]\nurl = 'https://uv.example.org/simple'\n",
        ".cargo/config.toml": "[registries.a]\nindex = 'sparse+https://cargo.example.org/'\n",
        "Gemfile": "source 'https://gems.example.org'\n",
    }
    commit(repo, {name: saved_forms(text)[form] for name, text in files.items()})
    write(repo, {".npmrc": "registry=https://uncommitted.example.org"})
    ours = [host.partition(".")[0] for host in found(repo).hosts if host.endswith("example.org")]
    assert ours == ["cargo", "extra", "gems", "npm", "uv"]
