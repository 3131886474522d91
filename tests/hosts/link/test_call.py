import inspect
import pkgutil
import typing
from importlib import import_module

import msgspec

import agenthome
from agenthome.project.site import at_site


def test_what_each_function_at_a_site_takes_and_returns_can_travel():
    """On this machine, nothing would notice a type that is imported only for mypy."""
    wrapper_code, functions = at_site(print).__code__, set()
    for module in pkgutil.walk_packages(agenthome.__path__, "agenthome."):
        if not module.name.startswith("agenthome.cli"):
            members = inspect.getmembers(import_module(module.name), inspect.isfunction)
            functions |= {function for _, function in members if function.__code__ is wrapper_code}
    assert len(functions) > 10
    for function in functions:
        _, *shapes = typing.get_type_hints(function).values()
        for shape in shapes:
            msgspec.json.Decoder(shape)
