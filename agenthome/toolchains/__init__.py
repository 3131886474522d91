"""Recognising how a project is installed and tested, from its own files. Nothing is run."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.toolchains import detect as detect
else:
    __getattr__ = lazy.submodules(__name__)
