"""Commands about the project as a whole: `init`, `doctor`, `lease init` and `lease check`."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.project import detect_settings as detect_settings
    from agenthome.project import doctor as doctor
    from agenthome.project import event_feed as event_feed
    from agenthome.project import host_commands as host_commands
    from agenthome.project import host_leftovers as host_leftovers
    from agenthome.project import init as init
    from agenthome.project import lease_commands as lease_commands
else:
    __getattr__ = lazy.submodules(__name__)
