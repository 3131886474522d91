"""An agent's life: add, list, refresh, reset, retire and restore."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.lifecycle import add as add
    from agenthome.lifecycle import add_on_host as add_on_host
    from agenthome.lifecycle import add_plan as add_plan
    from agenthome.lifecycle import host_steps as host_steps
    from agenthome.lifecycle import list_agents as list_agents
    from agenthome.lifecycle import list_retired as list_retired
    from agenthome.lifecycle import refresh as refresh
    from agenthome.lifecycle import reset as reset
    from agenthome.lifecycle import restore as restore
    from agenthome.lifecycle import restore_on_host as restore_on_host
    from agenthome.lifecycle import retire as retire
    from agenthome.lifecycle import retire_on_host as retire_on_host
    from agenthome.lifecycle import spec as spec
else:
    __getattr__ = lazy.submodules(__name__)
