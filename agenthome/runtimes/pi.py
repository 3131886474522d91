"""pi."""

from agenthome.runtimes.definition import PROVIDER_KEYS, Runtime

RUNTIME = Runtime(("pi",), env=("PI_*", *PROVIDER_KEYS), state=("~/.pi/", "$PI_CODING_AGENT_DIR/"))
