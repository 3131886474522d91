from agenthome.guard.lease.violations import *  # noqa: F403
