import os
import stat
from pathlib import Path

import pytest
from helpers import cli, cli_json, raises, saved_forms, write

from agenthome.project.blueprints import file_list, formats

NATIVE = {
    "blueprint.toml": 'name = "shop"\n[roster]\nwriter = 2\n',
    "profiles/writer/profile.toml": 'description = "Écrit"\ntracks_main = true\nruntime = "pi"\n',
    "profiles/writer/instructions.md": "# Writer\n\nÉcris bien.\n",
}
AWEB = {
    "blueprint.yaml": """\
id: acme.shop
version: 1.2
expected_apps: [tasks]
profiles:
  - {id: writer, default_count: 1, min: 1, max: 2}
  - {id: helper, default_count: 0, min: 0, max: 1}
""",
    "profiles/writer/profile.yaml": """\
id: writer
name: Writer
version: 0.1
works_on_main: true
mission: >-
  Keep the café's
  menu true.
accepted_work: [menus]
approval_required: [prices]
instructions: role.md
memory_policy: {mode: none}
skills:
  - {path: skills/edit/SKILL.md, kind: skill}
artifacts:
  - {path: artifacts/form.md, kind: template}
""",
    "profiles/writer/role.md": "Be brief.\n",
    "profiles/writer/skills/edit/SKILL.md": "edit",
    "profiles/writer/skills/edit/data/words.txt": "words",
    "profiles/writer/artifacts/form.md": "form",
    "profiles/helper/profile.yaml": "id: helper\nskills:\n",
}
TOML, YAML = "profiles/writer/profile.toml", "profiles/writer/profile.yaml"
BOMB = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 12)
)


@pytest.fixture
def shop(repo):
    return repo / "agents/blueprints/shop"


def test_the_built_in_roles(team):
    profiles = team.blueprint("team").profiles
    on_main = {name for name, profile in profiles.items() if profile.tracks_main}
    assert on_main == {"coordinator", "maintainer", "reviewer"}
    assert set(profiles) - on_main == {"developer", "researcher"}
    assert profiles["researcher"].allowed_write == ()


def test_skills_keep_their_modes_and_bytes(team, shop):
    skill = "profiles/writer/skills/s"
    write(shop, NATIVE | {f"{skill}/run.sh": "#!/bin/sh\r\n", f"{skill}/a.bin": b"\0\xff\r\n"})
    (shop / skill / "run.sh").chmod(0o750)
    first, second = team.create("shop")
    assert (first.name, second.name, first.runtime) == ("writer-1", "writer-2", "pi")
    assert stat.S_IMODE((first.home / ".agents/skills/s/run.sh").stat().st_mode) == 0o750
    assert (first.home / ".agents/skills/s/a.bin").read_bytes() == b"\0\xff\r\n"


def test_an_aweb_blueprint_loads_unchanged(team, shop):
    write(shop, AWEB)
    (writer,) = team.create("acme.shop")
    body = (writer.home / "AGENTS.md").read_text()
    assert all(words in body for words in ("café's menu", "- menus", "- prices", "Be brief."))
    assert writer.work_main.is_symlink()
    assert (writer.home / ".agents/skills/edit/data/words.txt").read_text() == "words"
    assert (writer.home / "artifacts/form.md").read_text() == "form"
    assert not team.add_many(["h@shop/helper"])[0].tracks_main


@pytest.mark.parametrize("files", [NATIVE, AWEB], ids=["toml", "yaml"])
def test_files_read_the_same_however_they_were_saved(team, shop, files):
    write(shop, files)
    clean = team.blueprint("shop")
    write(shop, {name: saved_forms(text)["powershell"] for name, text in files.items()})
    assert team.blueprint("shop") == clean


@pytest.mark.parametrize(
    ("base", "name", "content", "words"),
    [
        (NATIVE, TOML, 'description = "x"', "'tracks_main' is missing"),
        (NATIVE, TOML, "track_main = true", "Did you mean 'tracks_main'?"),
        (NATIVE, TOML, 'tracks_main = "false"', "must be true or false"),
        (NATIVE, TOML, "tracks_main = ", "Invalid value"),
        (NATIVE, TOML, "#" * (1 << 20) + "\n", "1 MiB"),
        (NATIVE, TOML, "a = " + "[" * 33 + "]" * 33, "32 levels"),
        (NATIVE, TOML, "a = " + "[" * 100_000, "32 levels"),
        (NATIVE, TOML, b"PK\3\4\0\0\x81", "not text"),
        (NATIVE, "blueprint.toml", 'name = "x"\n[roster]\nwritter = 1', "Did you mean 'writer'?"),
        (NATIVE, "blueprint.toml", 'name = "x"\n[roster]\nwriter = 1001', "1,000"),
        (AWEB, YAML, "instructions: ../../../../README.md", "leaves the blueprint"),
        (AWEB, YAML, "skills: [{path: /etc}]", "leaves the blueprint"),
        (AWEB, YAML, "artifacts: [{path: gone.md}]", "does not exist"),
        (AWEB, YAML, "works_on_main: true\ntracks_main: false", "disagree"),
        (AWEB, YAML, "a: [", "line"),
        (AWEB, YAML, "- a list", "must be a table"),
        (AWEB, YAML, BOMB, "aliases"),
        (AWEB, YAML, "a: &a [*a]", "32 levels"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, base, name, content, words):
    write(tmp_path / "shop", base | {name: content})
    with raises(2, "invalid_file", words, name):
        formats.read(tmp_path / "shop")


def test_a_bad_blueprint_does_not_hide_the_others(team, shop):
    write(shop, NATIVE | {TOML: "tracks_main = "})
    with raises(2, "invalid_file", TOML):
        team.create("shop")
    assert team.add("ana").profile == "developer"


@pytest.mark.parametrize(("target", "words"), [("/etc/passwd", "leaves"), (".", "circle")])
def test_links_may_not_leave_or_loop(team, shop, target, words):
    write(shop, NATIVE)
    (shop / "profiles/writer/skills").symlink_to(target)
    with raises(2, "invalid_file", words):
        team.blueprint("shop")


def test_the_limits_on_a_blueprint(team, shop, monkeypatch):
    write(shop, NATIVE | {"big": ""})
    os.truncate(shop / "big", 101 << 20)
    with raises(2, "invalid_file", "100 MiB"):
        team.blueprint("shop")
    write(shop, {"big": ""})
    monkeypatch.setattr(file_list, "MAX_FILES", len(NATIVE))
    with raises(2, "invalid_file", "10,000"):
        team.blueprint("shop")


def test_the_project_comes_before_the_user_before_the_built_in(team, repo):
    for shelf in (Path.home() / ".config/agenthome/blueprints", repo / "agents/blueprints"):
        write(shelf / "team", NATIVE)
        assert team.blueprint("team").path == shelf / "team"
    assert [found.source for found in team.blueprints()] == ["project", "user", "built-in"]


def test_check_finds_a_blueprint_that_has_the_name_of_a_plain_folder(repo):
    cli(repo, "blueprint", "new", "docs")
    assert (repo / "docs").is_dir()
    done = cli(repo, "blueprint", "check", "docs")
    assert "docs is valid" in done.stdout and "checks agents/blueprints/docs" in done.stderr


def test_new_check_show_and_list(repo):
    cli(repo, "blueprint", "new", "mine")
    assert "mine is valid" in cli(repo / "agents/blueprints", "blueprint", "check", "mine").stdout
    assert cli_json(repo, "blueprint", "show", "mine")["roster"]["developer"] == 2
    assert "project" in cli(repo, "blueprint", "list").stdout
    assert "# Who" in (repo / "agents/blueprints/mine/blueprint.toml").read_text()
    cli(repo, "blueprint", "new", "mine", status=3)
    cli(repo, "blueprint", "check", "src", status=2)
