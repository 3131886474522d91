"""Running commands as an agent, and finding and stopping its processes."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    import psutil as psutil

    from agenthome.process.sandbox import bubblewrap as bubblewrap
else:
    psutil = lazy.Module("psutil")
    bubblewrap = lazy.Module("agenthome.process.sandbox.bubblewrap")
