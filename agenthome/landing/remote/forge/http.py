"""Requests to one forge's REST API: timeouts, retries, rate limits, paging and errors.

The token only ever goes to the API's own origin.
"""

import math
import re
import ssl
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Protocol, TypeVar

import httpx
import msgspec

from agenthome.errors import FailedError
from agenthome.landing.remote.forge import download, saved_replies
from agenthome.landing.remote.forge.address import origin_of
from agenthome.project.store import secrets
from agenthome.version import VERSION

T = TypeVar("T")

TIMEOUT_SECONDS = 30.0

_TRIES = 3
_MAX_WAIT_SECONDS = 60
_MAX_PAGES = 200
_MAX_REDIRECTS = 3
# GraphQL reports a limit with the status 200. People's text has its quotes escaped.
_GRAPHQL_LIMIT = re.compile(rb'"type": *"RATE_LIMIT(?:ED)?"')
_TRY_AGAIN = "Check that the forge is up, then run the same command again."


class Lister(Protocol):
    """Lists what a repo has at a path. `key` is where each page has its items, if it says more."""

    def __call__(self, path: str, item: type[T], key: str = "", **query: str) -> Iterator[T]: ...


@dataclass
class ForgeConnection:
    """The one HTTP client that a command has for a forge. Each new one is slow to set up."""

    url: str
    certificates: str | None = None
    """A file of certificate authorities, to use in place of the system's."""
    store: Path | None = None
    """Where replies are saved."""
    counted: int = 0
    """How many of its requests count against a rate limit."""
    stopped_by: FailedError | None = None
    """A rate limit. GitHub may ban a client that goes on in spite of one."""
    seconds_to_wait: float = 0
    """Until that limit ends."""

    @cached_property
    def client(self) -> httpx.Client:
        client = httpx.Client(
            headers={"User-Agent": f"agenthome/{VERSION}"},
            verify=ssl.create_default_context(cafile=self.certificates),
            trust_env=self.url.startswith("https:"),  # A proxy would see a token in plain HTTP.
        )
        weakref.finalize(self, client.close)
        return client


@dataclass(frozen=True)
class Api:
    connection: ForgeConnection
    url: str
    timeout: float = TIMEOUT_SECONDS
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str = field(default="", repr=False)
    """Only for masking. The headers carry it."""
    token_name: str = "the token"
    note: Callable[[str], object] = lambda message: None

    def call(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        return self._decode(self._request(method, path, {}, body).content or b"null", shape)

    def pages(
        self, path: str, item: type[T], query: Mapping[str, str], key: str = ""
    ) -> Iterator[T]:
        """The items of every page. A link to the next page is not followed, but only noticed."""
        seen = 0
        for page in range(1, _MAX_PAGES + 1):
            response = self._request("GET", path, {**query, "page": str(page)}, None)
            listed: bytes | msgspec.Raw = response.content
            if key:
                listed = self._decode(listed, dict[str, msgspec.Raw]).get(key, b"null")
            found: list[T] = self._decode(listed, list[item] | None) or []  # type: ignore
            yield from found
            seen += len(found)
            # Some of Gitea's lists give only a total. A saved page may have been the last one then.
            has_more = "next" in response.links or seen < _number(response, "x-total-count")
            has_more |= str(len(found)) == query.get("per_page")
            if not (found and has_more):
                return
        message = f"{origin_of(self.url)} lists more than {_MAX_PAGES} pages for {path}"
        raise FailedError("forge_failed", message, "That is too many. Deal with it by hand.")

    def download(self, url: str) -> str:
        """The end of a text that may be long, and may be on another host."""
        self._count_request()
        with self._connecting():
            client = self.connection.client
            response, text = download.tail(client, url, self.url, self.headers, self.timeout)
        if not response.is_success:
            raise self._failure("GET", url.removeprefix(self.url), response)
        return self._masked(text)

    def send(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: object = None
    ) -> httpx.Response:
        """One try, whatever the answer's status."""
        self._count_request()
        with self._connecting():
            url, headers = httpx.URL(self.url + path, params=query), dict(self.headers)
            store = self.connection.store if method == "GET" else None
            saved = saved_replies.load(store, url) if store else None
            if saved:
                headers["If-None-Match"] = saved.headers.get("etag", "")
            response = self._follow(method, url, headers, body)
        if saved and response.status_code == 304:
            self.connection.counted -= 1
            return saved.as_response()
        if store:
            saved_replies.save(store, url, response)
        return response

    def _follow(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: object
    ) -> httpx.Response:
        """A repo that was renamed redirects."""
        client = self.connection.client
        for _ in range(_MAX_REDIRECTS):
            client.cookies.clear()  # The last request may have had another agent's token.
            response = client.request(method, url, headers=headers, json=body, timeout=self.timeout)
            moved = response.next_request
            if not moved or origin_of(str(moved.url)) != origin_of(str(url)):
                break
            url = moved.url
        return response

    def _count_request(self) -> None:
        if self.connection.stopped_by:
            raise self.connection.stopped_by
        self.connection.counted += 1

    @contextmanager
    def _connecting(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            is_slow = isinstance(error, httpx.TimeoutException)
            why = f"no answer after {self.timeout:g} s" if is_slow else self._masked(str(error))
            message = f"cannot reach {origin_of(self.url)}: {why}"
            raise FailedError("forge_down", message, _TRY_AGAIN) from None

    def _request(
        self, method: str, path: str, query: Mapping[str, str], body: object
    ) -> httpx.Response:
        for tries in count(1):
            response = self.send(method, path, query, body)
            wait = _rate_limit_wait(response)
            if response.is_success and wait is None:
                break
            # After a server's error, a request that creates something may have had its effect.
            if wait is None and response.is_server_error and method != "POST":
                wait = tries
            if wait is None or wait > _MAX_WAIT_SECONDS or tries == _TRIES:
                raise self._failure(method, path, response)
            answered = f"{origin_of(self.url)} answered {response.status_code}"
            self.note(f"{answered}: waiting {wait:.0f} s")
            time.sleep(wait)
        return response

    def _failure(self, method: str, path: str, response: httpx.Response) -> FailedError:
        status, reason = response.status_code, self._masked(_explanation(response))
        message = f"{origin_of(self.url)} answered {status} to {method} {path}: {reason}"
        code, hint = _code_and_hint(response, self.token_name)
        error = FailedError(code, message, self._masked(hint), status=status, reason=reason)
        if (wait := _rate_limit_wait(response)) is not None:
            self.connection.stopped_by, self.connection.seconds_to_wait = error, wait
        return error

    def _decode(self, content: bytes | msgspec.Raw, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(content, type=shape)
        except msgspec.DecodeError as error:
            message = f"{origin_of(self.url)} gave an answer that is not its API's: {error}"
            hint = "Check `kind` and `url` under [forge] in agenthome.toml."
            raise FailedError("forge_failed", self._masked(message), hint) from None

    def _masked(self, text: str) -> str:
        sent = self.headers.get("Authorization", "").partition(" ")[2]
        return secrets.mask(text, {"credentials": sent, "token": self.token}) if sent else text


def _code_and_hint(response: httpx.Response, token_name: str) -> tuple[str, str]:
    if (wait := _rate_limit_wait(response)) is not None:
        return "rate_limited", f"Run the same command again in {math.ceil(wait / 60)} min."
    if response.is_server_error:
        return "forge_down", _TRY_AGAIN
    if response.status_code == 401:
        return "bad_token", f"The token is wrong, or has expired. Replace {token_name}."
    if response.status_code in (403, 404):  # A private repo that a token may not see is not found.
        usual = "read and write this repo's pull requests, and that those are turned on"
        needed = response.headers.get("x-accepted-github-permissions") or usual
        return "no_permission", f"Check that {token_name} may: {needed}."
    if response.is_redirect:
        return "forge_failed", "It has moved. Update the remote's URL, or `forge.url`."
    return "forge_failed", "Fix what it reports, then run the same command again."


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """The seconds to wait, in the order that GitHub's manual gives. None if there is no limit."""
    if response.status_code not in (403, 429) and not _GRAPHQL_LIMIT.search(response.content):
        return None
    if seconds := _number(response, "retry-after"):
        return seconds
    if response.headers.get("x-ratelimit-remaining") == "0":
        return max(1, _number(response, "x-ratelimit-reset") - time.time() + 1)
    return 60 if response.status_code != 403 or "rate limit" in response.text.lower() else None


def _number(response: httpx.Response, header: str) -> int:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else 0


def _explanation(response: httpx.Response) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        answer = response.json()
        errors = answer.get("errors") or ()
        details = (error if isinstance(error, str) else error.get("message") for error in errors)
        if said := "; ".join(filter(None, [answer.get("message"), *details])):
            return said[:1000]
    return response.reason_phrase
