"""Working out which forge a remote is on, and which token to use there."""

import os

from agenthome.errors import FailedError, InputError, RefusedError
from agenthome.git.runner import git
from agenthome.landing.remote.forge import address, gitea, github, token_host, transfer
from agenthome.landing.remote.forge.address import Address
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.http import TIMEOUT_SECONDS, Api, ForgeConnection
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.util.value import Value

_GITEA_HOSTS = ("codeberg.org", "gitea.com")


class ForgeLocation(Value):
    """A forge, and the repo on it."""

    kind: str
    url: str
    remote_url: str
    connection: ForgeConnection


def find(context: Context, remote: str, timeout: float = 10) -> ForgeLocation | None:
    """The forge that a remote is on, if it is one that we know. This sends no token."""
    settings, remote_url = context.settings.forge, transfer.push_url(context, remote)
    parsed = address.parse(remote_url)
    url = settings.url.rstrip("/") or parsed.site
    if url is None or settings.kind == "none":
        return None
    if not _is_remotes_host(url, parsed):
        trust.require(context, "forge")  # Or a repo could send the token wherever it liked.
    query = ("config", "--type=path", "--get-urlmatch", "http.sslCAInfo", url)
    certificates = os.environ.get("GIT_SSL_CAINFO") or git(context.repo, *query, check=False).text
    connection = ForgeConnection(url, certificates or None)
    try:
        kind = settings.kind or _kind_of(connection, timeout)
    except FailedError as error:
        if not (parsed.is_http or settings.url):  # An SSH host need not have a web server.
            return None
        error.advice += ' If it is no forge, set `kind = "none"` under [forge].'
        raise
    return ForgeLocation(kind, url, remote_url, connection) if kind else None


def open_as(
    context: Context, forge: ForgeLocation, agent: Agent | None, timeout: float = TIMEOUT_SECONDS
) -> ForgeClient:
    if not address.is_safe_for_tokens(forge.url):
        message = f"{forge.url} is plain HTTP, so no token is sent there"
        hint = 'Under [forge], set `url` to its HTTPS address, or `kind = "none"` to only push.'
        raise RefusedError("insecure_forge", message, hint)
    user, token, name = _credentials(context, forge, agent)
    if not (token.isascii() and token.isprintable()) and forge.kind == "github":
        message = f"the token for {forge.url} has characters that no token has"
        raise InputError("bad_token", message, "Store it again, as plain text.")
    module, client = (github, github.GitHub) if forge.kind == "github" else (gitea, gitea.Gitea)
    url, headers = module.api_url(forge.url), module.headers(user, token)
    api = Api(forge.connection, url, timeout, headers, token, name, context.note)
    return client(api, address.parse(forge.remote_url).repo)


def _is_remotes_host(site: str, remote: Address) -> bool:
    part = address.origin_of if remote.is_http else address.host_of
    return remote.site is not None and part(site) == part(remote.site)


def _kind_of(connection: ForgeConnection, timeout: float) -> str | None:
    url = connection.url
    if github.is_hosted_at(url):
        return "github"
    if address.host_of(url) in _GITEA_HOSTS:
        return "gitea"
    version = Api(connection, gitea.api_url(url), timeout).send("GET", "/version")
    # A Gitea that is only for signed-in users refuses, in words of its own.
    if version.text.startswith('{"version":') or "Only signed in user" in version.text:
        return "gitea"
    meta = Api(connection, github.api_url(url), timeout).send("GET", "/meta")
    if "x-github-enterprise-version" in meta.headers:
        return "github"
    if version.is_server_error:
        message = f"{url} answered {version.status_code}, so its kind is not known"
        raise FailedError("forge_down", message, "Run the same command again when it is up.")
    return None


def _credentials(
    context: Context, forge: ForgeLocation, agent: Agent | None
) -> tuple[str, str, str]:
    """A user name, a token, and what to call that in an error. The agent's own comes first."""
    if agent and (token := secrets.values(agent.home).get(secrets.GIT_TOKEN)):
        if not token_host.matches(agent, forge.remote_url):
            message = f"{agent.name}'s GIT_TOKEN was set for another host than {forge.url}"
            hint = f"Set it again with `agenthome secret set {agent.name} GIT_TOKEN`."
            raise RefusedError("bad_token", message, hint)
        return "x-access-token", token.strip(), f"{agent.name}'s GIT_TOKEN"
    remote = address.parse(forge.remote_url)
    is_same = remote.is_http and _is_remotes_host(forge.url, remote)
    question = os.fsencode(f"url={forge.remote_url if is_same else forge.url}\n\n")
    fill, env = ("credential", "fill"), transfer.NO_PROMPTS
    answer = git(context.repo, *fill, stdin=question, env=env, check=False, timeout=60)
    fields = {key: value for key, _, value in (row.partition("=") for row in answer.lines)}
    if fields.get("password"):
        return fields.get("username", ""), fields["password"], "the credential helper's token"
    hint = "Store one in git's credential helper"
    hint += f", or run `agenthome secret set {agent.name} GIT_TOKEN`." if agent else "."
    raise InputError("no_token", f"there is no token for {forge.url}", hint)
