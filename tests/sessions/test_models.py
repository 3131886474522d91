import os

import pytest
import scripted_claude
import scripted_worker
from helpers import cli, cli_json, configure, deliver, listed, raises, script, write

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import launch
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.base import LaunchMode


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("claude", "codex", "gemini", "opencode", "pi", "mine"):
        script(tmp_path / "bin" / name, "")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def command_of(repo, name="ana"):
    return launch.prepare(Context(locate.locate(repo)).agent(name), LaunchMode()).command


def write_role(repo, text):
    folder = "agents/blueprints/team"
    role = {"profile.toml": f"tracks_main = false\n{text}", "instructions.md": "Work."}
    write(repo / folder, {"blueprint.toml": "name = 'team'"})
    write(repo / folder / "profiles/developer", role)


def test_the_nearest_wins(repo, team):
    assert team.add("ana").model is None
    configure(repo, "runtimes.claude-code.model = 'of-runtime'")
    assert listed(team, "ana").model == "of-runtime"
    write_role(repo, "model = 'of-role'")
    assert team.refresh(["ana"])[0].model == "of-role"
    assert cli_json(repo, "team", "add", "bob", "--model", "own")["agents"][0]["model"] == "own"
    cli(repo, "task", "assign", "bob", "--goal", "Do it", "--model", "of-task")
    team.retire("bob")
    assert team.restore("bob").model == team.tasks()[0].model == "of-task"
    deliver(team, "bob", {"a.txt": "a"})
    team.land("bob")
    assert listed(team, "bob").model == "own"
    with raises(3, "agent_exists", "model 'own', not 'other'"):
        team.add("bob", model="other")


def test_a_role_for_one_runtime_gives_no_model_to_another(repo, team):
    write_role(repo, "runtime = 'codex'\nmodel = 'of-role'")
    for name, model in (("fast", "haiku"), ("plain", "inherit")):
        header = f"---\nname: {name}\ndescription: A role\nmodel: {model}\n---\nWork."
        write(repo, {f".claude/agents/{name}.md": header})
    added = team.add_many(["a", "b=pi", "c@fast", "d@fast=codex", "e@plain"])
    assert [agent.model for agent in added] == ["of-role", None, "haiku", None, None]


@pytest.mark.parametrize("runtime", registry.WITH_ADAPTER)
def test_each_runtime_gets_it_once(repo, team, runtime):
    team.add("ana", runtime=runtime, model="a b[1m]")
    argv = command_of(repo).argv
    assert argv.count("--model") == 1 and argv[argv.index("--model") + 1] == "a b[1m]"


@pytest.mark.parametrize(
    ("name", "words", "with_model", "without"),
    [
        ("mine", ["-m", "{model}", "-q"], ("-m", "big", "-q"), ("-q",)),
        ("mine", ["-q", "--use={model}"], ("-q", "--use=big"), ("-q",)),
        ("mine", ["-q"], ("-q",), ("-q",)),
        ("mine", ["-c", "go {model}"], ("-c", "go {model}"), ("-c", "go {model}")),
        ("codex", ["-q"], ("-q", "--model", "big"), ("-q",)),
    ],
)
def test_a_command_of_your_own_has_a_place_for_it(repo, team, name, words, with_model, without):
    configure(repo, f"runtime = '{name}'\nruntimes.{name}.command = {['mine', *words]}")
    team.add("ana", model="big")
    team.add("bob")
    ana, bob = command_of(repo), command_of(repo, "bob")
    assert (ana.argv[1:], ana.env["AGENTHOME_MODEL"]) == (with_model, "big")
    assert bob.argv[1:] == without and "AGENTHOME_MODEL" not in bob.env


@pytest.mark.parametrize("model", ["--yolo", "", " x", "a\nb", "x" * 301])
def test_a_name_that_could_be_something_else_is_refused(repo, team, ana, model):
    for give in (
        lambda: team.add("bob", model=model),
        lambda: team.assign("ana", "Do it", model=model),
        lambda: team.add_task("Do it", model=model),
    ):
        with raises(2, "usage", "cannot be a model's name"):
            give()


def test_such_a_name_is_refused_in_a_file_too(repo, team):
    write_role(repo, "model = '-x'")
    with raises(2, "invalid_file", "profile.toml"):
        team.add("ana")
    write(repo, {"agenthome.toml": "runtimes.pi.model = '-x'"})
    with raises(2, "invalid_file", "runtimes.pi.model"):
        team.add("ana")


@pytest.mark.slow
def test_a_fallback_gets_its_own_model(tmp_path, monkeypatch, repo, team):
    (tmp_path / "fake").mkdir()
    claude = scripted_claude.install(tmp_path / "fake", monkeypatch)
    other = script(tmp_path / "other", f"LOG='{tmp_path}'{scripted_worker.WORKER}")
    tables = f"claude-code.fallback = 'other'\nother = {{command = ['{other}'], model = 'its-own'}}"
    configure(repo, f"[runtimes]\n{tables}")
    team.add_task("do: limit 9000\n*: work a $AGENTHOME_MODEL", model="of-task")
    assert team.run(attempts=1).ok
    assert "AGENTHOME_MODEL=of-task" in (claude / "env").read_text()
    assert (repo / "a").read_text() == "its-own\n"


def test_an_imported_task_keeps_its_id_when_it_gains_a_model(repo, team):
    text = "[[task]]\ngoal = 'Log it'\noutputs = ['./src/log.py']\n"
    write(repo, {"a.toml": text, "b.toml": f"{text}model = 'big'"})
    assert team.import_tasks("a.toml").added == ("log-it-fc02e318",)
    assert team.import_tasks("b.toml").updated == ("log-it-fc02e318",)
    assert team.tasks()[0].model == "big"
