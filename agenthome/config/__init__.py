"""Reading the files that people write: settings, and any TOML, YAML or JSON."""
