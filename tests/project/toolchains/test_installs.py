"""Which installs can stand in for a new one."""

import json

import pytest
from helpers import tree, write

from agenthome.project.toolchains import installs

LOCKS = ["package-lock.json", "pnpm-lock.yaml", "uv.lock", "web/yarn.lock"]


@pytest.mark.parametrize(
    ("setup", "programs"),
    [
        ("npm ci --no-audit --omit=dev", ["npm"]),
        ("CI=1 pnpm install --frozen-lockfile\nuv sync --frozen --group qa", ["pnpm", "uv"]),
        ("(cd ./web && yarn install --immutable) && uv sync --locked", ["yarn", "uv"]),
        ("yarn install --immutable", []),
        ("npm install", []),
        ("npm ci && npm run generate", []),
        ("npm ci || true", []),
        ("npm ci $(cat options)", []),
        ("npm ci --userconfig other", []),
        ("NODE_OPTIONS=x npm ci", []),
        ("(cd ../web && npm ci)", []),
        ("uv sync", []),
        ("uv sync --locked --no-editable", []),
        ("pip install -r requirements.txt", []),
        ("./install.sh", []),
    ],
)
def test_only_installs_from_a_lock_file_count(setup, programs):
    assert [installer.program for installer in installs.installers(setup, LOCKS)] == programs


def may_hold_source(root, changes):
    origin = {"url": root.as_uri(), "dir_info": {"editable": True}}
    write(
        root,
        {
            "package.json": '{"scripts": {"prepare": "husky", "test": "a file:b"}, "bin": "a.js"}',
            "node_modules/esbuild/package.json": '{"scripts": {"postinstall": "node install.js"}}',
            "pyproject.toml": "project.scripts.app = 'app:main'",
            ".venv/app.dist-info/direct_url.json": json.dumps(origin),
            ".venv/app.dist-info/RECORD": "app.pth,,\n../../../bin/app,,\n",
            **changes,
        },
    )
    paths = [str(path) for path in tree(root)]
    installed = [path for path in paths if path.startswith((".venv", "node_modules"))]
    inputs = [path for path in paths if installs.is_input(path) and path not in installed]
    return installs.may_hold_source(root, inputs, installed)


def test_an_ordinary_install_holds_no_source(tmp_path):
    assert not may_hold_source(tmp_path / "app", {})


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("lib/package.json", '{"scripts": {"postinstall": "generate"}}'),
        ("lib/package.json", '{"bin": {"tool": "not-yet-written.js"}}'),
        ("package.json", '{"scripts": {"prepare": "husky && generate"}}'),
        ("package.json", '{"dependencies": {"a": "../a"}}'),
        ("package.json", '{"overrides": {"a": "file:a.tgz"}}'),
        ("package.json", '{"dependenciesMeta": {"a": {"injected": true}}}'),
        ("package.json", "not JSON"),
        ("binding.gyp", ""),
        (".pnpmfile.cjs", ""),
        (".npmrc", "install-links=true"),
        (".yarnrc.yml", "plugins:\n- path: mine.js"),
        ("pnpm-workspace.yaml", "patchedDependencies: {a: fixes/a}"),
        ("yarn.lock", '"a@patch:a@1#./fixes/a":'),
        ("node_modules/@prisma/client/package.json", '{"scripts": {"postinstall": "generate"}}'),
        ("setup.py", ""),
        ("pyproject.toml", "build-system.build-backend = 'maturin'"),
        ("pyproject.toml", "build-system.requires = ['setuptools', 'cython']"),
        ("pyproject.toml", "project = {dynamic = ['version'], scripts.app = 'a:b'}"),
        ("pyproject.toml", "project.scripts.app = 'a:b'\n[tool.hatch.build.hooks.custom]"),
        ("uv.lock", 'source = { path = "a.whl" }'),
        (".venv/app.dist-info/RECORD", "app/schema.json,,"),
        (".venv/app.dist-info/direct_url.json", '{"url": "file:///a", "dir_info": {}}'),
    ],
)
def test_anything_built_or_copied_from_the_project_counts(tmp_path, path, text):
    if path == "pyproject.toml" and "scripts" not in text:
        text += "\nproject.scripts.app = 'a:b'"
    assert may_hold_source(tmp_path / "app", {path: text})
