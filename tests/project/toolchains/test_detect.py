import json
import tomllib

import pytest
from helpers import as_agent, cli, cli_json, commit, make_repo, raises, said, saved_forms, write

from agenthome import Team

NPM = {"package.json": '{"scripts": {"test": "mocha"}}', "package-lock.json": "{}"}
PYTEST = 'PATH="$PWD/.venv/bin:$PATH" python -m pytest'
VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -q"


def chosen(team):
    return {choice.key: choice.value for choice in team.detect(dry_run=True).settings}


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (NPM, "npm ci", "npm test"),
        (
            {"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified"'}})},
            "npm install --no-package-lock",
            None,
        ),
        (
            {**NPM, "package.json": '{"packageManager": "yarn@4.1.0"}', "yarn.lock": ""},
            "yarn install --immutable",
            None,
        ),
        ({**NPM, "package.json": '{"packageManager": "bun@1.2.0"}'}, "bun install --no-save", None),
        (
            {
                "requirements.txt": "flask",
                "requirements-dev.txt": "pytest>=8",
                "docs/requirements.txt": "",
            },
            f"{VENV} -r requirements-dev.txt -r requirements.txt",
            PYTEST,
        ),
        ({"requirements.txt": "flask", "tests/test_a.py": ""}, f"{VENV} -r requirements.txt", None),
        (
            {"requirements.txt": "-r deps/a.txt", "deps/a.txt": "-r a.txt\npytest"},
            f"{VENV} -r requirements.txt",
            PYTEST,
        ),
        ({"pyproject.toml": "[tool.ruff]", "examples/package.json": "{}"}, None, None),
        (
            {"go.mod": "module a", **{f"the web/{name}": text for name, text in NPM.items()}},
            "(cd './the web' && npm ci) && go mod download",
            "(cd './the web' && npm test) && go test ./...",
        ),
        (
            {"package.json": '{"scripts": 3, "workspaces": {"packages": null}}'},
            "npm install --no-package-lock",
            None,
        ),
    ],
)
def test_only_what_the_files_show_is_chosen(team, repo, files, setup, check):
    commit(repo, files)
    settings = chosen(team)
    assert (settings.get("hooks.setup"), settings.get("land.check")) == (setup, check)
    assert not (repo / "agenthome.toml").exists()


def test_a_lock_file_that_git_does_not_track_is_not_relied_on(team, repo):
    commit(repo, {"package.json": "{}"})
    write(repo, {"package-lock.json": "{}"})
    assert chosen(team)["hooks.setup"] == "npm install --no-package-lock"


def test_each_setting_has_a_comment_and_nothing_runs_until_trust(team, repo):
    commit(repo, NPM)
    write(
        repo,
        {
            ".env": "",
            "node_modules/a/.env": "",
            "src/.env": "",
            ".git/info/exclude": ".env.*",
            ".env.production": "",
        },
    )
    answer = cli_json(repo, "init", "--detect")
    lines = (repo / "agenthome.toml").read_text().splitlines()
    comments = [lines[number - 1] for number, line in enumerate(lines) if " = " in line]
    assert sorted(comments) == sorted(f"# {choice['reason']}" for choice in answer["settings"])
    assert len(comments) == 3 and answer["included"] == [".env", "src/.env"]
    with raises(3, "untrusted", "hooks.setup"):
        team.add("ana")
    assert "--detect" in cli(repo, "init").stderr


def test_a_value_in_the_users_own_settings_is_kept(team, repo):
    commit(repo, NPM)
    write(repo, {"../user/.config/agenthome/agenthome.toml": "land.check = 'ls'"})
    assert [choice.key for choice in team.detect().settings if choice.kept] == ["land.check"]
    assert "land" not in tomllib.loads((repo / "agenthome.toml").read_text())


@pytest.mark.parametrize("form", ["powershell", "crlf"])
def test_what_the_user_wrote_is_kept(team, repo, events, form):
    mine = "# Mine, naïve\nhooks = {setup = 'make deps'}\n\n[land]\n# No check yet.\n"
    commit(repo, {**NPM, "agenthome.toml": saved_forms(mine)[form], ".worktreeinclude": "a\n"})
    write(repo, {".env": ""})
    kept = [choice.key for choice in team.detect().settings if choice.kept]
    text = (repo / "agenthome.toml").read_text()
    assert kept == ["hooks.setup"] and all(line in text for line in mine.splitlines())
    assert tomllib.loads(text) == {
        "hooks": {"setup": "make deps"},
        "land": {"check": "npm test"},
    }
    assert (repo / ".worktreeinclude").read_text() == "a\n" and "not list .env" in said(
        events, "note"
    )
    assert all(choice.kept for choice in team.detect().settings)
    assert (repo / "agenthome.toml").read_text() == text


def test_bad_input_writes_nothing(team, repo, tmp_path):
    commit(repo, {"package.json": "{"})
    with raises(2, "invalid_file", "package.json"):
        team.detect()
    assert not (repo / "agenthome.toml").exists()
    with raises(2, "not_a_repo"):
        Team.open(tmp_path).detect()


def test_only_a_lead_changes_the_settings_and_only_those_in_the_checkout(team, repo, ana, tmp_path):
    assert "may not change" in as_agent(team, "ana", "agenthome init --detect", status=3).stderr
    write(tmp_path, {"elsewhere.toml": ""})
    (repo / "agenthome.toml").symlink_to(tmp_path / "elsewhere.toml")
    with raises(2, "invalid_file", "leaves the checkout"):
        team.detect()


def test_the_inputs_are_all_that_setup_installs_from(team, repo):
    uv = "[tool.uv.workspace]\nmembers = ['libs/*']"
    commit(
        repo, {"dev_requirements.txt": "", "package.json": '{"dependencies": {"a": "file:./lib"}}'}
    )
    assert chosen(team)["setup_inputs"] == ("dev_requirements.txt", "package.json", "lib")
    commit(repo, {"pyproject.toml": uv, "template/pyproject.toml": "{{ not toml }}"})
    assert "**/pyproject.toml" in chosen(team)["setup_inputs"]


def test_what_is_left_out_is_named(team, repo, events):
    write(repo.parent, {"lib/package.json": "{}"})
    top = {
        "package.json": '{"dependencies": {"a": "file:../lib"}}',
        "yarn.lock": "",
        "Cargo.toml": "",
    }
    commit(repo, {**NPM, **top, "backend/requirements.txt": "", "docs/requirements.txt": ""})
    team.detect()
    for words in (
        "set up for backend/requirements.txt:",
        "package-lock.json is ignored",
        "a Cargo.lock",
    ):
        assert words in said(events, "note")
    assert "depends on ../lib" in said(events, "warning")


def test_an_oddly_named_project_gets_homes_beside_it(tmp_path):
    team = Team.open(make_repo(tmp_path / 'a "b" #c'))
    team.detect()
    assert team.add("ana").home == tmp_path / 'a "b" #c-agents/ana'
