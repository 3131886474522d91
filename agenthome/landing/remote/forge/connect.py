"""Working out which forge a remote is on, and which token to use there."""

import os
from dataclasses import replace

from agenthome.errors import FailedError, InputError, RefusedError
from agenthome.git.runner import git
from agenthome.landing.remote.forge import address, gitea, github, http, token_host, transfer
from agenthome.landing.remote.forge.address import Address
from agenthome.landing.remote.forge.base import Forge
from agenthome.landing.remote.forge.http import Api
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.util.value import Value

_GITEA_HOSTS = ("codeberg.org", "gitea.com")


class Site(Value):
    """A forge, and the repo on it."""

    kind: str
    url: str
    remote: Address
    remote_url: str
    certificates: str | None


def find(context: Context, remote: str, timeout: float = 10) -> Site | None:
    """None if the remote is on no forge that we know. This sends no token."""
    settings, url = context.settings.forge, transfer.push_url(context, remote)
    parsed = address.parse(url)
    site = settings.url.rstrip("/") or parsed.site
    if site is None or settings.kind == "none":
        return None
    if not _is_remotes_host(site, parsed):
        trust.require(context, "forge")  # Or a repo could send the token wherever it liked.
    certificates = os.environ.get("GIT_SSL_CAINFO") or _git_setting(context, "http.sslCAInfo", site)
    probe = Api(site, certificates=certificates, timeout=timeout)
    kind = settings.kind or _kind_of(probe, must_answer=parsed.is_http or bool(settings.url))
    return Site(kind, site, parsed, url, certificates) if kind else None


def open_as(
    context: Context, site: Site, agent: Agent | None, timeout: float = http.TIMEOUT_SECONDS
) -> Forge:
    if not address.is_safe_for_tokens(site.url):
        message = f"{site.url} is plain HTTP, so no token is sent there"
        hint = 'Under [forge], set `url` to its HTTPS address, or `kind = "none"` to only push.'
        raise RefusedError("insecure_forge", message, hint)
    user, token, name = _credentials(context, site, agent)
    if not (token.isascii() and token.isprintable()) and site.kind == "github":
        message = f"the token for {site.url} has characters that no token has"
        raise InputError("bad_token", message, "Store it again, as plain text.")
    module, forge = (github, github.GitHub) if site.kind == "github" else (gitea, gitea.Gitea)
    url, headers = module.api_url(site.url), module.headers(user, token)
    api = Api(url, headers, token, name, site.certificates, timeout, context.note)
    return forge(api, site.remote.repo)


def gone_error(pull_request_url: str) -> FailedError:
    """For a remote that had a forge before. An SSH host's forge that is down looks like none."""
    message = f"the forge that has {pull_request_url} does not answer"
    return FailedError("forge_down", message, "Run the same command again when it is up.")


def _is_remotes_host(site: str, remote: Address) -> bool:
    part = address.origin_of if remote.is_http else address.host_of
    return remote.site is not None and part(site) == part(remote.site)


def _git_setting(context: Context, key: str, url: str) -> str | None:
    query = ("config", "--type=path", "--get-urlmatch", key, url)
    return git(context.repo, *query, check=False).text or None


def _kind_of(site: Api, *, must_answer: bool) -> str | None:
    """An SSH host need not have a web server, so its silence only means that it is no forge."""
    if github.is_hosted_at(site.url):
        return "github"
    if address.host_of(site.url) in _GITEA_HOSTS:
        return "gitea"
    try:
        version = replace(site, url=gitea.api_url(site.url)).send("GET", "/version")
        # A Gitea that is only for signed-in users refuses, in words of its own.
        if version.text.startswith('{"version":') or "Only signed in user" in version.text:
            return "gitea"
        meta = replace(site, url=github.api_url(site.url)).send("GET", "/meta")
        if "x-github-enterprise-version" in meta.headers:
            return "github"
        if version.is_server_error:
            message = f"{site.url} answered {version.status_code}, so its kind is not known"
            raise FailedError("forge_down", message, "Run the same command again when it is up.")
    except FailedError as error:
        if must_answer:
            error.advice += ' If it is no forge, set `kind = "none"` under [forge].'
            raise
    return None


def _credentials(context: Context, site: Site, agent: Agent | None) -> tuple[str, str, str]:
    """A user name, a token, and what to call that in an error. The agent's own comes first."""
    if agent and (token := secrets.values(agent.home).get(secrets.GIT_TOKEN)):
        if not token_host.matches(agent, site.remote_url):
            message = f"{agent.name}'s GIT_TOKEN was set for another host than {site.url}"
            hint = f"Set it again with `agenthome secret set {agent.name} GIT_TOKEN`."
            raise RefusedError("bad_token", message, hint)
        return "x-access-token", token.strip(), f"{agent.name}'s GIT_TOKEN"
    is_same = site.remote.is_http and _is_remotes_host(site.url, site.remote)
    question = os.fsencode(f"url={site.remote_url if is_same else site.url}\n\n")
    fill = ("credential", "fill")
    answer = git(
        context.repo, *fill, stdin=question, env=transfer.NO_PROMPTS, check=False, timeout=60
    )
    fields = {key: value for key, _, value in (row.partition("=") for row in answer.lines)}
    if fields.get("password"):
        return fields.get("username", ""), fields["password"], "the credential helper's token"
    hint = "Store one in git's credential helper"
    hint += f", or run `agenthome secret set {agent.name} GIT_TOKEN`." if agent else "."
    raise InputError("no_token", f"there is no token for {site.url}", hint)
