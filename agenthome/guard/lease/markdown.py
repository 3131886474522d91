from agenthome.guard.lease.rules import *  # noqa: F403
