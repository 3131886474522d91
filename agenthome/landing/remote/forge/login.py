"""Finding a token for a forge, such that each goes only to the host that it is for."""

import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from agenthome.errors import InputError, RefusedError
from agenthome.git.runner import git
from agenthome.landing.remote.forge import address, token_host
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.util import commands
from agenthome.util.value import Value

# With no terminal and no askpass program, neither git nor ssh can prompt for input.
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_GH_OFFLINE = {"GH_TELEMETRY": "0", "GH_NO_UPDATE_NOTIFIER": "1"}
_FOR_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
_FOR_SERVER = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class Login(Value):
    token: str
    name: str
    """What to call it in an error."""
    user: str = "x-access-token"

    def __repr__(self) -> str:
        return f"Login({self.name!r})"


def of_agent(agent: Agent, site: str, remote_url: str) -> Login | None:
    token = secrets.values(agent.home).get(secrets.GIT_TOKEN)
    if token and not token_host.matches(agent, remote_url):
        message = f"{agent.name}'s GIT_TOKEN was set for another host than {site}"
        hint = f"Set it again with `agenthome secret set {agent.name} GIT_TOKEN`."
        raise RefusedError("bad_token", message, hint)
    return Login(token.strip(), f"{agent.name}'s GIT_TOKEN") if token else None


def of_person(context: Context, kind: str, site: str, remote_url: str) -> Login | None:
    """With an HTTPS remote, the credential helper comes before gh, since git pushes with that."""
    is_http = address.parse(remote_url).is_http
    is_same = is_http and address.origin_of(remote_url) == address.origin_of(site)
    url = remote_url if is_same else site
    if kind != "github":
        return _from_helper(context, url)
    if is_same:
        return _from_environment(context, site) or _from_helper(context, url) or _from_gh(site)
    return of_gh(context, site) or _from_helper(context, url)


def of_gh(context: Context, site: str) -> Login | None:
    """The token that `gh` would use there."""
    return _from_environment(context, site) or _from_gh(site)


def missing(kind: str, site: str, agent: Agent | None) -> InputError:
    hint = "Store one in git's credential helper"
    hint += f", or {how_to(site)}" if kind == "github" else ""
    hint += f", or run `agenthome secret set {agent.name} GIT_TOKEN`" if agent else ""
    return InputError("no_token", f"there is no token for {site}", f"{hint}.")


def how_to(site: str) -> str:
    """The ways to sign in to a GitHub."""
    host, is_hosted = address.host_of(site), address.known_kind(site) == "github"
    variables = "GH_TOKEN" if is_hosted else f"GH_ENTERPRISE_TOKEN and GH_HOST={host}"
    return f"run `gh auth login -h {host}`, or set {variables}"


def _from_environment(context: Context, site: str) -> Login | None:
    names = _variables_for(context, site)
    return next((Login(os.environ[n].strip(), n) for n in names if os.environ.get(n)), None)


def _variables_for(context: Context, site: str) -> Iterator[str]:
    """Any server can claim to be GitHub Enterprise, so the user must have named this one."""
    named, settings = os.environ.get("GH_HOST", "").lower(), context.settings.forge
    is_the_forge = address.host_of(settings.url or site) == address.host_of(site)
    if address.known_kind(site) == "github":
        yield from _FOR_GITHUB
    elif named:
        if named in (address.host_of(site), urlsplit(site).netloc):
            yield from _FOR_SERVER
    elif settings.kind == "github" and is_the_forge and any(map(os.environ.get, _FOR_SERVER)):
        trust.require(context, "forge")
        yield from _FOR_SERVER


def _from_gh(site: str) -> Login | None:
    """Given those variables, gh would answer with one for a host that it has never heard of."""
    env = {k: v for k, v in os.environ.items() if k not in (*_FOR_GITHUB, *_FOR_SERVER)}
    host, port = address.host_of(site), urlsplit(site).port
    for name in [f"{host}:{port}", host] if port else [host]:
        argv = ["gh", "auth", "token", "--hostname", name]
        answer = commands.run(argv, env=env | _GH_OFFLINE, timeout=60)
        if answer.ok and answer.text.strip():
            return Login(answer.text.strip(), "gh's token (`gh auth login`)")
    return None


def _from_helper(context: Context, url: str) -> Login | None:
    question, fill = os.fsencode(f"url={url}\n\n"), ("credential", "fill")
    answer = git(context.repo, *fill, stdin=question, env=NO_PROMPTS, check=False, timeout=60)
    fields = {key: value for key, _, value in (row.partition("=") for row in answer.lines)}
    if not fields.get("password"):
        return None
    return Login(fields["password"], "the credential helper's token", fields.get("username", ""))
