"""The manual's examples run, and it names all that there is."""

import re
import runpy
import sys
from types import SimpleNamespace

import pytest
import typer
from helpers import ROOT, need, run, write
from rich.text import Text

from agenthome import Agent, Team
from agenthome.cli.main import build
from agenthome.guard.lease import rules
from agenthome.project.config import settings
from agenthome.project.store.events import EventKind

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NAMES = [str(path.relative_to(ROOT)) for path in PAGES]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page(name), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


def follow(cwd, examples):
    """Run the examples in one shell, and compare what each `$` line prints with the page."""
    steps = []
    for language, text in examples:
        pairs = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
        steps += pairs if language == "console" else [(text, "")]
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf '\\0%s\\0' $?\n" for command, _ in steps)
    printed = run(cwd, "sh", "-c", script).stdout.split("\0")
    for (command, shown), output, status in zip(steps, printed[:-1:2], printed[1::2], strict=True):
        assert re.fullmatch(re.escape(shown).replace("…", ".*"), output, re.S), (command, output)
        assert (status != "0") == bool(re.search(r'^error:|^fatal:|"ok": false', shown, re.M))
    return len(steps)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if blocks(name, "console") and name != "docs/tutorial.md"]
)
def test_the_transcripts(repo, name):
    assert follow(repo, blocks(name, "console"))


def test_the_tutorial(tmp_path):
    need("tmux")
    assert follow(tmp_path, blocks("docs/tutorial.md", "sh", "console")) > 20


def test_the_coordinators_script(repo):
    ((_, script),) = blocks("docs/reference/python.md", "python")
    assert run(repo, sys.executable, "-c", script).stdout.splitlines()[-3:] == [
        "ana landed docs/install.md",
        "bob landed docs/usage.md",
        "retired ana bob",
    ]


def test_the_sample_files_load(team, repo):
    other_files = ("docs/reference/blueprints.md", "docs/reference/backlog.md")
    for name in set(NAMES).difference(other_files):
        for _, text in blocks(name, "toml"):
            write(repo, {"sample.toml": text})
            if "[[task]]" in text:
                assert team.import_tasks("sample.toml", dry_run=True).added
            else:
                assert settings.read(repo / "sample.toml")
    for _, text in blocks("docs/reference/blueprints.md", "toml"):
        write(repo / "b", {text.split()[1]: text, "profiles/writer/instructions.md": "Write."})
    assert team.blueprint("./b").profiles["writer"].sandbox
    write(repo, {"backlog.toml": blocks("docs/reference/backlog.md", "toml")[0][1]})
    assert team.import_tasks("backlog.toml").added == ("catalog", "cart")
    ((_, lease),) = blocks("docs/reference/boundaries.md", "json")
    assert rules.Lease(rules.parse(lease.encode(), "page")).why_forbidden("a/b.pem")


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs/command_reference.py")))


@pytest.fixture(scope="module")
def commands(generator):
    return generator.commands(typer.main.get_command(build()))


def test_the_command_reference_is_current(generator):
    is_current = page("docs/reference/commands.md") == generator.render()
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
    for name in (name for name in dir(Team) if not name.startswith("_")):
        assert f"{name}(" in page("docs/reference/python.md")
    assert [kind for kind in EventKind if f"`{kind}`" not in page("docs/reference/events.md")] == []
    for shape, name in (
        (Agent, "docs/reference/cli.md"),
        (settings.Settings, "docs/reference/settings.md"),
        (settings.HostSettings, "docs/reference/hosts.md"),
    ):
        assert [key for key in shape.__annotations__ if f"`{key}`" not in page(name)] == []


def test_the_roles_teach_only_real_commands(commands):
    known = {name: {flag for p in c.params for flag in p.opts} for name, c in commands.items()}
    text = "".join(path.read_text() for path in ROOT.glob("blueprints/**/*.md")).replace("\\\n", "")
    taught = set()
    for line in re.findall(r"agenthome ([^`#\n]+)", text):
        (name,) = [name for name in known if f"{line} ".startswith(f"{name} ")]
        assert set(re.findall(r" (--[a-z-]+)", line)) <= known[name]
        taught.add(name)
    assert taught >= {"team add", "task assign", "task wait", "task verify", "land", "team retire"}


@pytest.mark.parametrize("source", PAGES, ids=NAMES)
def test_links_lead_somewhere(source):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", source.read_text()):
        text = (source.parent / path if path else source).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, (path, anchor)
