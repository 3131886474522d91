"""`agenthome host …`"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli import verdicts, views
from agenthome.cli.common import DryRun, Json, Names, group, open_team
from agenthome.cli.screen import Screen
from agenthome.errors import short_list

if TYPE_CHECKING:
    from agenthome.results.hosts import HostCheck

app = group("Set up and check other machines for agents: SSH hosts, containers and Kubernetes.")

HostName = Annotated[str, typer.Argument(metavar="HOST", help="The host's name in the settings.")]


@app.command("list")
def list_(ctx: typer.Context, as_json: Json = False) -> None:
    """List the hosts in the settings, and the agents on each.

    No host is contacted.
    """
    team, screen = open_team(ctx, as_json)
    hosts = team.hosts()
    rows = [
        (
            h.name if h.configured else f"{h.name} (not in the settings)",
            h.kind,
            h.address,
            short_list(h.agents),
        )
        for h in hosts
    ]

    def for_people() -> None:
        if rows:
            screen.table(("NAME", "KIND", "ADDRESS", "AGENTS"), rows)
        else:
            screen.line("No hosts. Add [hosts.NAME] to agenthome.toml.")

    screen.answer({"hosts": hosts}, for_people)


@app.command()
def setup(ctx: typer.Context, host: HostName, as_json: Json = False) -> None:
    """Install this release of agenthome on a host, then check the host."""
    team, screen = open_team(ctx, as_json)
    _report(screen, team.setup_host(host))


@app.command()
def check(ctx: typer.Context, host: HostName, as_json: Json = False) -> None:
    """Test that a host has everything that agents need.

    This exits 1 if a test fails.
    """
    team, screen = open_team(ctx, as_json)
    _report(screen, team.check_host(host))


@app.command("write-off")
def write_off(
    ctx: typer.Context,
    host: HostName,
    names: Names = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Retire agents whose files on a host are gone for good.

    With no names, this applies to every agent on the host. The commits and
    reports that were already fetched to this machine are kept. Everything else that
    the agents did is lost.
    """
    team, screen = open_team(ctx, as_json)
    agents = team.write_off(host, names or None, dry_run=dry_run)
    show = views.plans if dry_run else views.retired
    screen.answer({"agents": agents, "dry_run": dry_run}, lambda: show(screen, agents))


def _report(screen: Screen, result: "HostCheck") -> None:
    words = {True: "ok", False: "failed", None: "untested"}
    rows = [(check.name, words[check.ok], check.detail) for check in result.checks]
    screen.verdict(
        result, verdicts.of_host(result), lambda: screen.table(("CHECK", "RESULT", "DETAIL"), rows)
    )
