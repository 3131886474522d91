"""An agent's own secrets, and what they let it do on a remote."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.credentials import access as access
    from agenthome.credentials import edit_secrets as edit_secrets
else:
    __getattr__ = lazy.submodules(__name__)
