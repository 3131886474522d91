"""Reading the files that people write: settings, and any TOML, YAML or JSON."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import tomllib as tomllib

    import charset_normalizer as charset_normalizer
    import platformdirs as platformdirs

    from agenthome.config import load as load
    from agenthome.config import settings as settings
    from agenthome.config import yaml_reader as yaml_reader
else:
    __getattr__ = lazy.submodules(__name__)
    charset_normalizer = lazy.Module("charset_normalizer")
    platformdirs = lazy.Module("platformdirs")
    tomllib = lazy.Module("tomllib")
    yaml_reader = lazy.Module("agenthome.config.yaml_reader")

DEFAULT_HOMES = "agents/instances"
"""Where homes go outside any repo."""
