from agenthome.hosts.link.call import *  # noqa: F403
