"""Recognising a project's package managers from their own files. Nothing here runs one."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.toolchains import detect as detect
else:
    __getattr__ = lazy.submodules(__name__)
