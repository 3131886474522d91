from agenthome.hosts.far_side.prepare import *  # noqa: F403
