"""Reading the files that people write: settings, and any TOML, YAML or JSON."""

DEFAULT_HOMES = "agents/instances"
"""Where homes go outside any repo."""
