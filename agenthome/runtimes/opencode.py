"""opencode."""

from agenthome.runtimes.definition import PROVIDER_KEYS, Runtime

RUNTIME = Runtime(
    ("opencode", "{home}"),
    prompt=("--prompt", "{prompt}"),
    env=("OPENCODE_*", *PROVIDER_KEYS),
    state=tuple(f"~/{d}/opencode/" for d in (".config", ".cache", ".local/share", ".local/state")),
)
