"""The command line: parse, call `Team`, render."""

from typing import TYPE_CHECKING

from agenthome import lazy

__all__ = ["dashboard_app", "main", "mcp_server", "terminal", "worktree_hook"]

if TYPE_CHECKING:
    from agenthome.cli import main, terminal, worktree_hook
    from agenthome.cli.dashboard import app as dashboard_app
    from agenthome.cli.mcp import server as mcp_server
else:
    __getattr__ = lazy.submodules(__name__)
    terminal = lazy.Module("agenthome.cli.terminal")
    dashboard_app = lazy.Module("agenthome.cli.dashboard.app")
    mcp_server = lazy.Module("agenthome.cli.mcp.server")
