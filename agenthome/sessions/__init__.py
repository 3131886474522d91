"""Running agents in tmux: starting, watching, messaging and stopping them."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.sessions import agent_summary as agent_summary
    from agenthome.sessions import down as down
    from agenthome.sessions import exec_command as exec_command
    from agenthome.sessions import launch as launch
    from agenthome.sessions import logs as logs
    from agenthome.sessions import send as send
    from agenthome.sessions import up as up
else:
    __getattr__ = lazy.submodules(__name__)
    send = lazy.Module("agenthome.sessions.send")
