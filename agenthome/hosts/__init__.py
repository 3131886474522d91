"""The lead's side of agents on other machines.

A host is a way to run a command. It has its own copy of the repo, and the same agenthome, which
treats the agents there as local ones. A function that is marked `on_host` runs over there when its
agent is on a host. Each answer brings a snapshot of the agent, and `mirror` stores that here.
"""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.hosts import branch as branch
    from agenthome.hosts import call as call
    from agenthome.hosts import exchange as exchange
    from agenthome.hosts import glance as glance
    from agenthome.hosts import install as install
    from agenthome.hosts import lookup as lookup
    from agenthome.hosts import mirror as mirror
else:
    __getattr__ = lazy.submodules(__name__)
