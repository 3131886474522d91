"""Starting and stopping agents in tmux."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.sessions import agent_summary as agent_summary
    from agenthome.sessions import exec_command as exec_command
    from agenthome.sessions import pane_entry as pane_entry
    from agenthome.sessions import up_down as up_down
else:
    __getattr__ = lazy.submodules(__name__)
