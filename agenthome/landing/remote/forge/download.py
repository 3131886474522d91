"""Reading the end of a CI job's log, which can have any size and be on another host."""

import time
from collections.abc import Mapping

import httpx

from agenthome.errors import FailedError
from agenthome.landing.remote.forge import address

KEPT_BYTES, MAX_BYTES, _MAX_SECONDS = 4 << 20, 64 << 20, 60
_MAX_REQUESTS = 5


def tail(
    client: httpx.Client, url: str, api_url: str, credentials: Mapping[str, str], timeout: float
) -> tuple[httpx.Response, str]:
    """The last response, and the end of its text. Only URLs in the API get the `credentials`."""
    headers = {"Accept-Encoding": "identity"}  # Or a few bytes could unpack to any size.
    for _ in range(_MAX_REQUESTS):
        client.cookies.clear()
        sent = {**headers, **credentials} if url.startswith(f"{api_url}/") else headers
        with client.stream("GET", url, headers=sent, timeout=timeout) as response:
            size = response.headers.get("content-length", "")
            if response.next_request:
                url = _checked(str(response.next_request.url), api_url)
            elif size.isdecimal() and int(size) > MAX_BYTES and "Range" not in headers:
                headers["Range"] = f"bytes={int(size) - KEPT_BYTES}-"
            else:
                end = _read_end(response)
                headers = {k: v for k, v in response.headers.items() if k != "content-encoding"}
                read = httpx.Response(response.status_code, headers=headers, content=end)
                return read, end.decode(errors="replace")
    raise _failure("it is redirected too often")


def _checked(url: str, api_url: str) -> str:
    """The link is signed, so it is a secret too."""
    is_local = api_url.startswith("http:") and address.is_safe_for_tokens(url)
    if not (url.startswith("https://") or is_local):
        raise _failure("its link is not an HTTPS one")
    return url


def _read_end(response: httpx.Response) -> bytes:
    if response.is_success and response.headers.get("content-type", "").startswith("text/html"):
        raise _failure("a web page came in its place")
    end, size, deadline = bytearray(), 0, time.monotonic() + _MAX_SECONDS
    for chunk in response.iter_bytes():
        end += chunk
        del end[:-KEPT_BYTES]
        size += len(chunk)
        if size > MAX_BYTES:
            raise _failure(f"it has more than {MAX_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise _failure(f"it did not arrive within {_MAX_SECONDS} s")
    # A line that was cut could start with the end of a secret, which no mask would find.
    is_cut = size > KEPT_BYTES or response.status_code == 206
    return bytes(end.partition(b"\n")[2] if is_cut else end)


def _failure(why: str) -> FailedError:
    return FailedError("forge_failed", why, "Read the log on the forge.")
