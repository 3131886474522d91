"""From `init --detect` to a landing, with each real package manager. The Python ones use PyPI."""

import json
import os
import pwd

import pytest
from helpers import NPM_PROGRAMS, as_agent, commit, git, make_repo, need, raises, sh

from agenthome import Team

pytestmark = pytest.mark.slow

IGNORED = {".gitignore": "node_modules/\n__pycache__/\n*.egg-info/\ntarget/\n"}
PYTHON_CODE = {
    "src/calc/__init__.py": "ANSWER = 42\n",
    "tests/test_calc.py": "import calc\ndef test_it(): assert calc.ANSWER == 42\n",
}
PACKAGE = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\n'
BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
NODE_TEST = "node -e 'process.exit(require(\"calc\") === 42 ? 0 : 1)'"
GO_TEST = (
    'package calc\nimport "testing"\nfunc TestIt(t *testing.T) { if Answer != 42 { t.Fail() } }\n'
)


def node_workspace(version, **top):
    app = {"name": "app", "version": "1.0.0", "dependencies": {"calc": version}}
    return {
        "package.json": json.dumps({"private": True, **top}),
        "packages/app/package.json": json.dumps({**app, "scripts": {"test": NODE_TEST}}),
        "packages/calc/package.json": json.dumps(
            {"name": "calc", "version": "1.0.0", "scripts": {"test": "true"}}
        ),
        "packages/calc/index.js": "module.exports = 42\n",
    }


# For each: its files, and the command with which its owner makes the lock file. Where that is
# quick, it also installs the project in main, whose code the agent must not test.
PROJECTS = {
    "uv": (
        {
            "pyproject.toml": "tool.uv.workspace.members = ['lib']\n"
            "dependency-groups.qa = ['pytest']\n",
            "lib/pyproject.toml": PACKAGE + BUILD,
            **{f"lib/{name}": text for name, text in PYTHON_CODE.items()},
        },
        "uv sync --all-packages --group qa",
    ),
    "Poetry": (
        {
            "pyproject.toml": f"{PACKAGE}[tool.poetry]\n"
            "packages = [{include = 'calc', from = 'src'}]\n"
            "[tool.poetry.group.qa]\noptional = true\ndependencies.pytest = '*'\n",
            **PYTHON_CODE,
        },
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry lock",
    ),
    "pip": (
        {
            "pyproject.toml": f"{PACKAGE}optional-dependencies.test = ['pytest']\n{BUILD}",
            **PYTHON_CODE,
        },
        "true",
    ),
    "npm": (node_workspace("1.0.0", workspaces=["packages/*"]), "npm install"),
    "pnpm": (
        {**node_workspace("workspace:*"), "pnpm-workspace.yaml": "packages:\n- packages/*\n"},
        "pnpm install",
    ),
    "yarn": (node_workspace("1.0.0", workspaces=["packages/*"]), "yarn install"),
    "Cargo": (
        {
            "Cargo.toml": "[workspace]\nmembers = ['calc']\nresolver = '2'\n",
            "calc/Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n",
            "calc/src/lib.rs": "pub const ANSWER: i32 = 42;\n",
            "calc/tests/it.rs": "#[test]\nfn it() { assert_eq!(calc::ANSWER, 42) }\n",
        },
        "cargo fetch",
    ),
    "Go": (
        {
            "go.work": "go 1.21\n\nuse (\n\t./calc // The only one.\n)\n",
            "calc/go.mod": "module example.com/calc\n\ngo 1.21\n",
            "calc/calc.go": "package calc\nconst Answer = 42\n",
            "calc/calc_test.go": GO_TEST,
        },
        "go mod download",
    ),
}


@pytest.mark.parametrize("toolchain", PROJECTS)
def test_agents_test_their_own_code_and_a_break_does_not_land(tmp_path, monkeypatch, toolchain):
    monkeypatch.setenv("PATH", f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup")
    need("python3" if toolchain == "pip" else toolchain.lower())
    files, install = PROJECTS[toolchain]
    repo = make_repo(tmp_path / "calc", files=files | IGNORED)
    sh(repo, f"{install}; git add -A; git commit -q --allow-empty -m Lock")
    team = Team.open(repo)
    found = team.detect()
    assert found.toolchains == (toolchain,)
    (check,) = (choice.value for choice in found.settings if choice.key == "land.check")
    team.trust()
    ana = team.add("ana")
    commit(ana.worktree, {"NOTES.txt": "harmless"})
    as_agent(team, "ana", check)
    assert team.land("ana").paths == ("NOTES.txt",)
    (source,) = git(repo, "grep", "-l", "= 42;\\?$", "--", ":!*test*").splitlines()
    commit(ana.worktree, {source: files[source].replace("42", "421")})
    as_agent(team, "ana", check, status="fails")
    if toolchain not in ("pip", "Poetry"):  # Main has neither installed.
        sh(repo, check)
    with raises(1, "check_failed", "land.check"):  # With the dependencies of the land before it.
        team.land("ana")
    assert git(repo, "status", "--porcelain") == "?? agenthome.toml"
