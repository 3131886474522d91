import os
import sys

import pytest
from helpers import (
    cli,
    cli_process,
    run,
    sh,
)

import agenthome
from agenthome.cli import help_page, main
from agenthome.cli.commands.define import COMMANDS


def test_path_version_and_completion(repo, ana, tmp_path):
    assert cli(tmp_path, "-C", repo, "team", "path", "ANA").stdout == f"{ana.worktree}\n"
    assert cli(repo, "team", "path", "ana", "--home").stdout == f"{ana.home}\n"
    assert cli(repo, "--version").stdout == f"agenthome {agenthome.__version__}\n"
    for typed, offered in (("te", "team"), ("team retire a", "ana"), ("lan", "land")):
        words = {"COMP_WORDS": f"agenthome {typed}", "COMP_CWORD": str(len(typed.split()))}
        env = {**os.environ, **words, "_AGENTHOME_COMPLETE": "complete_bash"}
        assert cli_process(repo, env=env).stdout.split() == [offered]


def imported_by(folder, *words):
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome", *words)
    imported = {line.split("|")[-1].strip() for line in run(folder, *argv).stderr.splitlines()}
    assert "typer" in imported
    return imported


def test_team_path_imports_nothing_heavy(repo, ana):
    heavy = {"git", "rich", "yaml", "psutil", "tomlkit", "textual", "mcp", "asyncio"}
    results = {f"agenthome.results.{name}" for name in ("landing", "remotes", "project", "public")}
    assert not imported_by(repo, "team", "path", "ana") & (heavy | results)


def test_the_version_needs_no_team(repo):
    assert not imported_by(repo, "--version") & {"agenthome.team", "msgspec"}


def test_the_help_lists_every_command_and_group(repo):
    listed = cli(repo, "--help").stdout.split()
    assert {name.split()[0] for name in COMMANDS} | {"--install-completion"} <= set(listed)
    assert {"assign", "import"} <= set(cli(repo, "task", "--help").stdout.split())


@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_command_finishes_with_its_streams_closed(team, repo, closed):
    assert (
        sh(repo, f"agenthome team add ana {closed}; agenthome team path ana {closed}").stderr == ""
    )
    assert [agent.state for agent in team.agents()] == ["ready"]


def test_each_command_is_in_one_section_of_the_help(repo):
    page = cli(repo, "--help").stdout
    listed = [name for names in help_page.SECTIONS.values() for name in names.split()]
    assert {name.split()[0] for name in COMMANDS} == set(listed)
    assert len(listed) == len(set(listed)) and listed[:3] == ["new", "status", "land"]
    assert page.index("  status ") < page.index("  team ") < page.index("Options:")


def test_all_help_fits_80_columns(repo):
    main.build()
    for name in ("", "team", "task", "host", *COMMANDS):
        page = cli(repo, *name.split(), "--help").stdout
        assert max(map(len, page.splitlines())) <= 80, name


def test_tab_completes_names_and_ids(team, repo, ana, tmp_path, monkeypatch, capfd):
    def offered(typed, folder=repo):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("_AGENTHOME_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", f"agenthome {typed}")
        monkeypatch.setenv("COMP_CWORD", str(len(typed.split()) + typed.endswith(" ")))
        with pytest.raises(SystemExit):
            main.run([])
        return capfd.readouterr().out.split()

    team.add("bob"), team.add("gone"), team.retire("gone"), team.add_task("Add a cart", id="cart")
    assert offered("diff ") == offered(f"-C {repo} send ", tmp_path) == ["ana", "bob"]
    assert offered("land ana ") == offered("review request ana --by b") == ["bob"]
    assert offered("team restore ") == ["gone"] and offered("task show ") == ["cart"]
    assert offered("revert ") == ["ana", "bob", "gone", "cart"]
    assert offered("diff ", tmp_path) == []
