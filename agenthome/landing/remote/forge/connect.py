"""Working out which forge a remote is on, and opening it with the right token."""

import os
from functools import cached_property

from agenthome.errors import FailedError, InputError, RefusedError
from agenthome.git.runner import git
from agenthome.landing.remote.forge import (
    address,
    gitea,
    github,
    login,
    saved_replies,
    ssh_alias,
    transfer,
)
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.http import TIMEOUT_SECONDS, Api, ForgeConnection
from agenthome.landing.remote.forge.login import Login
from agenthome.landing.remote.forge.shapes import Head
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context


class Forge:
    """The forge that a remote is on, for one command."""

    def __init__(
        self, context: Context, kind: str, remote: str, remote_url: str, connection: ForgeConnection
    ) -> None:
        self.kind, self.url, self.connection = kind, connection.url, connection
        self._context, self._remote, self._remote_url = context, remote, remote_url
        self._repo = address.parse(remote_url).repo
        self._clients: dict[str, ForgeClient] = {}

    def client(self, agent: Agent | None, timeout: float = TIMEOUT_SECONDS) -> ForgeClient:
        """An agent's own token comes first. Those with the same token share a client."""
        if not address.is_safe_for_tokens(self.url):
            message = f"{self.url} is plain HTTP, so no token is sent there"
            hint = 'Under [forge], set `url` to its HTTPS address, or `kind = "none"` to only push.'
            raise RefusedError("insecure_forge", message, hint)
        found = login.of_agent(agent, self.url, self._remote_url) if agent else None
        found = found or self._persons_login
        if found is None:
            raise login.missing(self.kind, self.url, agent)
        if found.token not in self._clients:
            self._clients[found.token] = self._open(found, timeout)
        return self._clients[found.token]

    def head(self, remote: str | None, branch: str) -> Head:
        """Name a branch that is pushed to `remote`, which may be a fork."""
        if remote is None or remote == self._remote:
            return Head(branch)
        context, url = self._context, transfer.push_url(self._context, remote)
        ours = _hosts(context, self._remote_url)
        if _hosts(context, url).isdisjoint({*ours, address.host_of(self.url)}):
            message = f"git pushes to {remote}, which is not on {self.url} as {self._remote} is"
            setting = f"branch.{context.main_branch}.pushRemote"
            hint = f"Choose {self._remote} or a fork of it, with `git config {setting} REMOTE`."
            raise InputError("unknown_remote", message, hint)
        fork = address.parse(url).repo
        return Head(branch, None if fork.lower() == self._repo.lower() else fork)

    @cached_property
    def _persons_login(self) -> Login | None:
        return login.of_person(self._context, self.kind, self.url, self._remote_url)

    def _open(self, found: Login, timeout: float) -> ForgeClient:
        token, is_github = found.token, self.kind == "github"
        if is_github and not (token.isascii() and token.isprintable()):
            message = f"{found.name} has characters that no token has"
            raise InputError("bad_token", message, "Store it again, as plain text.")
        module, client = (github, github.GitHub) if is_github else (gitea, gitea.Gitea)
        url, headers = module.api_url(self.url), module.headers(found.user, token)
        api = Api(self.connection, url, timeout, headers, token, found.name, self._context.note)
        return client(api, self._repo)


def find(context: Context, remote: str, timeout: float = 10) -> Forge | None:
    """The forge that a remote is on, if it is one that we know. This sends no token."""
    settings, remote_url = context.settings.forge, transfer.repo_url(context, remote)
    if settings.kind == "none":
        return None
    is_http, sites = address.parse(remote_url).is_http, ssh_alias.sites(context, remote_url)
    if settings.url:
        part = address.origin_of if is_http else address.host_of
        if part(settings.url) not in map(part, sites):
            trust.require(context, "forge")  # Or a repo could send the token wherever it liked.
        sites = [settings.url.rstrip("/")]
    saved_replies.delete_old(context.store)
    for url in sites:
        connection = ForgeConnection(url, _certificates(context, url), context.store)
        try:
            kind = settings.kind or address.known_kind(url) or _ask_kind(connection, timeout)
        except FailedError as error:
            if not (is_http or settings.url):  # An SSH host need not have a web server.
                continue
            error.advice += ' If it is no forge, set `kind = "none"` under [forge].'
            raise
        if kind:
            return Forge(context, kind, remote, remote_url, connection)
    return None


def _hosts(context: Context, remote_url: str) -> set[str]:
    """A remote that is a folder has the empty one."""
    return set(map(address.host_of, ssh_alias.sites(context, remote_url))) or {""}


def _certificates(context: Context, url: str) -> str | None:
    query = ("config", "--type=path", "--get-urlmatch", "http.sslCAInfo", url)
    return os.environ.get("GIT_SSL_CAINFO") or git(context.repo, *query, check=False).text or None


def _ask_kind(connection: ForgeConnection, timeout: float) -> str | None:
    url = connection.url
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
