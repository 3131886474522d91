"""The host behind an SSH remote, whose name may be an alias from the user's SSH config."""

import os
import shlex

from agenthome.landing.remote.forge import address
from agenthome.project.context import Context
from agenthome.util import commands


def sites(context: Context, remote_url: str) -> list[str]:
    """Where a remote's forge may be, the likeliest first.

    A real name can be configured too, to give SSH an address or a tunnel that HTTPS does not use.
    """
    parsed = address.parse(remote_url)
    if parsed.site is None:
        return []
    if parsed.is_http:
        return [parsed.site]
    found = [parsed.site]
    if not address.known_kind(parsed.site):
        real = address.parse(f"ssh://{_real_host(context, parsed.ssh_host or '')}/").site
        found.insert(0, real or parsed.site)
    known = [f"https://{address.host_of(site)}" for site in found if address.known_kind(site)]
    return known or list(dict.fromkeys(found))


def _real_host(context: Context, alias: str) -> str:
    """This asks the `ssh` that git would run, which may have a config file of its own."""
    command = os.environ.get("GIT_SSH_COMMAND") or context.git_config.get("core.sshcommand")
    command = command or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    argv = ["sh", "-c", f'{command} "$@"', "ssh", "-G", "--", alias]
    rows = (row.partition(" ") for row in commands.run(argv, cwd=context.repo, timeout=10).lines)
    return next((value for key, _, value in rows if key == "hostname"), alias)
