"""The methods of `Team` for other machines."""

from __future__ import annotations

from collections.abc import Iterable

import agenthome
from agenthome.team.base import Base, optional_list, public


class HostMethods(Base):
    @public
    def hosts(self) -> list[agenthome.Host]:
        """The hosts in the settings, with their agents. No host is contacted."""
        from agenthome.hosts import commands

        return commands.list_hosts(self._teams().only)

    @public
    def setup_host(self, host: str) -> agenthome.HostCheck:
        """Put this release of agenthome on a host, then check the host."""
        from agenthome.hosts import commands

        return commands.check(self._teams().only, host, set_up=True)

    @public
    def check_host(self, host: str) -> agenthome.HostCheck:
        """Test each thing that agents need on a host."""
        from agenthome.hosts import commands

        return commands.check(self._teams().only, host, set_up=False)

    @public
    def write_off(
        self, host: str, names: Iterable[str] | None = None, *, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire agents that can never be reached again, and give up what was not fetched."""
        from agenthome.hosts import commands

        context = self._teams().only
        return commands.write_off(context, host, optional_list(names), dry_run=dry_run)
