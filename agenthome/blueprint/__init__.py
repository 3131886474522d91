"""Blueprints: finding, loading and checking them."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.blueprint import aweb_format as aweb_format
    from agenthome.blueprint import lookup as lookup
    from agenthome.blueprint import scaffold as scaffold
    from agenthome.blueprint import skills as skills
    from agenthome.blueprint import subagent_format as subagent_format
else:
    __getattr__ = lazy.submodules(__name__)
    skills = lazy.Module("agenthome.blueprint.skills")
    subagent_format = lazy.Module("agenthome.blueprint.subagent_format")
    aweb_format = lazy.Module("agenthome.blueprint.aweb_format")
