"""The reference's examples run, it names all that there is, and the manual's links work."""

import re
import runpy
import sys
from types import SimpleNamespace

import pytest
import typer
from helpers import ROOT, need, run, write
from manual import Page, blocks, text_of
from rich.text import Text

from agenthome import Agent, Team
from agenthome.cli.main import build
from agenthome.guard.lease import rules
from agenthome.project.config import settings
from agenthome.project.store.events import EventKind

NAMES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "name", [name for name in NAMES if "reference/" in name and blocks(name, "console")]
)
def test_the_transcripts(repo, name):
    page = Page(name, repo)
    for command in page.commands:
        if command.shown is not None:
            page.run(command.text)


def test_the_coordinators_script(repo):
    (script,) = blocks("docs/reference/scripting.md", "python")
    assert run(repo, sys.executable, "-c", script).stdout.splitlines()[-3:] == [
        "ana landed docs/install.md",
        "bob landed docs/usage.md",
        "retired ana bob",
    ]


def test_the_sample_files_load(team, repo):
    for text in (text for name in NAMES for text in blocks(name, "toml")):
        write(repo, {"sample.toml": text})
        if path := re.match(r"# (blueprint\.toml|profiles/\S+)\n", text):
            write(repo / "b", {path[1]: text, "profiles/writer/instructions.md": "Write."})
        elif "[[task]]" in text:
            assert team.import_tasks("sample.toml", dry_run=True).added
        else:
            assert settings.read(repo / "sample.toml")
    assert team.blueprint("./b").profiles["writer"].sandbox
    (lease,) = blocks("docs/reference/guard.md", "json")
    assert rules.Lease(rules.parse(lease.encode(), "page")).why_forbidden("a/b.pem")


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs/command_reference.py")))


@pytest.fixture(scope="module")
def commands(generator):
    return generator.commands(typer.main.get_command(build()))


def test_the_command_reference_is_current(generator):
    is_current = text_of("docs/reference/commands.md") == generator.render()
    assert is_current, "commands.md is out of date: run `python docs/command_reference.py`"


def test_every_command_and_option_has_help_text(commands):
    for name, command in commands.items():
        for item in (command, *command.params):
            assert item.help, f"`{name}` has no help text for {item.name}"
            shown = Text.from_markup(item.help).plain
            assert shown == item.help, f"`{name} --help` takes some of its text for rich's markup"


def test_help_text_stays_text_in_the_command_reference(generator):
    text = generator.markdown("Give <a> or *b* to --c, as in `d|<e>`.")
    row = generator.table(["Meaning"], [[text]]).splitlines()[-1]
    assert row == r"| Give \<a\> or \*b\* to `--c`, as in `d\|<e>`. |"
    assert generator.paragraph(f"{'x' * 100} - y").endswith("\n\\- y")


def test_every_method_key_and_setting_is_documented():
    scripting = text_of("docs/reference/scripting.md")
    assert [name for name in dir(Team) if name[0] != "_" and f"{name}(" not in scripting] == []
    assert [kind for kind in EventKind if f"`{kind}`" not in scripting] == []
    for shape, name in (
        (Agent, "docs/reference/scripting.md"),
        (settings.Settings, "docs/reference/settings.md"),
        (settings.HostSettings, "docs/reference/hosts.md"),
    ):
        assert [key for key in shape.__annotations__ if f"`{key}`" not in text_of(name)] == []


def test_the_roles_teach_only_real_commands(commands):
    known = {name: {flag for p in c.params for flag in p.opts} for name, c in commands.items()}
    text = "".join(path.read_text() for path in ROOT.glob("blueprints/**/*.md")).replace("\\\n", "")
    taught = set()
    for line in re.findall(r"agenthome ([^`#\n]+)", text):
        (name,) = [name for name in known if f"{line} ".startswith(f"{name} ")]
        assert set(re.findall(r" (--[a-z-]+)", line)) <= known[name]
        taught.add(name)
    assert taught >= {"team add", "task assign", "task wait", "task verify", "land", "team retire"}


@pytest.mark.slow
def test_the_picture_can_be_made_again(tmp_path):
    need("tmux", "bwrap", "socat")
    run(tmp_path, sys.executable, ROOT / "docs/dashboard_picture.py", "picture.svg")
    for svg in ((tmp_path / "picture.svg").read_text(), text_of("docs/dashboard.svg")):
        assert all(word in svg for word in ("working", "blocked", "verified", "landed", "discount"))


def test_the_readme_links_to_every_page():
    assert [name for name in NAMES[1:] if f"({name})" not in text_of("README.md")] == []


@pytest.mark.parametrize("name", [*NAMES, "CHANGELOG.md"])
def test_links_lead_somewhere(name):
    source = ROOT / name
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", source.read_text()):
        text = (source.parent / path if path else source).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, (path, anchor)
