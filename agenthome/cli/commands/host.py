"""`agenthome host …`"""

import agenthome
from agenthome.cli import agent_views, verdicts
from agenthome.cli.commands.define import DRY_RUN, OPTIONAL_NAMES, argument, command
from agenthome.cli.commands.team import answer_for_each
from agenthome.cli.formatting import Grid, checks_grid
from agenthome.cli.invocation import Invocation
from agenthome.errors import short_list

_HOST = argument("HOST", "The host's name in the settings.")


@command("host list")
def list_(cli: Invocation) -> None:
    """List the hosts in the settings, and the agents on each.

    No host is contacted.
    """
    hosts = cli.team.hosts()
    rows = (
        {
            "NAME": host.name if host.configured else f"{host.name} (not in the settings)",
            "KIND": host.kind,
            "ADDRESS": host.address,
            "AGENTS": short_list(host.agents),
        }
        for host in hosts
    )
    cli.answer({"hosts": hosts}, Grid(rows, "No hosts. Add [hosts.NAME] to agenthome.toml."))


@command("host setup")
def setup(cli: Invocation, host: str = _HOST) -> None:
    """Install this release of agenthome on a host, then check the host."""
    _answer(cli, cli.team.setup_host(host))


@command("host check")
def check(cli: Invocation, host: str = _HOST) -> None:
    """Test that a host has everything that agents need.

    This exits 1 if a test fails.
    """
    _answer(cli, cli.team.check_host(host))


@command("host write-off")
def write_off(
    cli: Invocation,
    host: str = _HOST,
    names: list[str] | None = OPTIONAL_NAMES,
    dry_run: bool = DRY_RUN,
) -> None:
    """Retire agents whose files on a host are gone for good.

    With no names, this applies to every agent on the host. The commits and
    reports that were already fetched to this machine are kept. Everything else that
    the agents did is lost.
    """
    agents = cli.team.write_off(host, names, dry_run=dry_run)
    answer_for_each(cli, agents, agent_views.retired, "No agent to retire.")


def _answer(cli: Invocation, result: "agenthome.HostCheck") -> None:
    words = {True: "ok", False: "failed", None: "untested"}
    table = checks_grid((check.name, words[check.ok], check.detail) for check in result.checks)
    cli.answer(result, table, error=verdicts.of_host(result))
