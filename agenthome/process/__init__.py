"""Running commands as an agent, and finding and stopping its processes."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import psutil as psutil

    from agenthome.process import compose as compose
    from agenthome.process import environment as environment
    from agenthome.process import logged_run as logged_run
    from agenthome.process.sandbox import bubblewrap as bubblewrap
else:
    psutil = lazy.Module("psutil")
    bubblewrap = lazy.Module("agenthome.process.sandbox.bubblewrap")
    compose = lazy.Module("agenthome.process.compose")
    environment = lazy.Module("agenthome.process.environment")
    logged_run = lazy.Module("agenthome.process.logged_run")
