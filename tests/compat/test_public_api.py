"""What `import agenthome` offers."""

import dataclasses
import inspect
import re
import typing
from importlib import import_module
from pkgutil import iter_modules

import git
import pytest
from helpers import ROOT, raises

import agenthome
from agenthome import Team, results

METHODS = [name for name in dir(Team) if not name.startswith("_")]
EXPORTED = [getattr(agenthome, name) for name in agenthome.__all__]


def classes_in(hint):
    yield hint
    for part in typing.get_args(hint):
        yield from classes_in(part)


def test_each_method_is_documented_and_returns_only_exported_types():
    for method in (getattr(Team, name) for name in METHODS):
        hints = typing.get_type_hints(method, localns={"Repo": git.Repo})
        assert method.__doc__, method
        assert set(hints) == {*inspect.signature(method).parameters, "return"} - {"self"}
        for found in filter(dataclasses.is_dataclass, classes_in(hints["return"])):
            assert found in EXPORTED


def test_the_names_in_the_manual_are_exported():
    page = (ROOT / "docs/reference/scripting.md").read_text()
    named = set(re.findall(r"[`\[]([A-Z][a-z]\w*)[`\]]", page)) - {"Path", "None", "Repo"}
    assert named <= set(agenthome.__all__) and not hasattr(agenthome, "Path")
    assert agenthome.Task is agenthome.ListedTask


def test_every_result_type_is_exported_and_frozen():
    modules = [
        import_module(f"{results.__name__}.{m.name}") for m in iter_modules(results.__path__)
    ]
    types = [t for module in modules for t in vars(module).values() if dataclasses.is_dataclass(t)]
    assert all(found in EXPORTED for found in types)
    assert all(
        found.__dataclass_params__.frozen and typing.get_type_hints(found) for found in types
    )


def test_a_profile_may_name_its_blueprint(team):
    assert team.add("ana", "team/reviewer", dry_run=True).profile == "reviewer"
    assert team.add("ana", "developer=shell", dry_run=True).runtime == "shell"


@pytest.mark.parametrize(
    ("profile", "runtime"), [("", None), ("team/", None), ("a@b", None), ("developer", "a=b")]
)
def test_a_malformed_profile_or_runtime_is_an_invalid_spec(team, profile, runtime):
    with raises(2, "invalid_spec"):
        team.add("ana", profile, runtime=runtime)
