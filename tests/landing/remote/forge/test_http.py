import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from helpers import raises

from agenthome.landing.remote.forge import address, download, github, http
from agenthome.landing.remote.forge.http import Api, ForgeConnection


def api_at(url, timeout=30, **options):
    headers = {"Authorization": "Bearer t0ken"}
    return Api(ForgeConnection(url), url, timeout, headers, "t0ken", **options)


@contextmanager
def answering(*replies, showing=()):
    """A server that gives these replies in turn. Yields its URL, and the requests that it got."""
    replies, seen = list(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            shown = (self.headers[name] for name in ("Cookie", "Range", *showing))
            seen.append(" ".join(filter(None, [self.command, self.path, *shown])))
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = replies.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):  # The client stops reading one that is too long.
                self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_the_token_follows_neither_a_redirect_nor_a_link_to_another_origin():
    with answering() as (other, stolen):
        replies = [(301, {"Location": "/new"}, ""), (200, {}, "1"), (307, {"Location": other}, "")]
        replies += [(200, {"Link": f'<{other}>; rel="next"'}, "[1]"), (200, {}, "[2]")]
        with answering(*replies) as (url, seen):
            api = api_at(url)
            assert api.call("POST", "/old", int, {}) == 1 and seen == ["POST /old", "POST /new"]
            with raises(4, "forge_failed", "It has moved"):
                api.call("GET", "/away", int)
            assert list(api.pages("/list", int, {})) == [1, 2]
        assert stolen == []


def test_a_short_rate_limit_and_a_servers_error_are_waited_out(monkeypatch):
    waits, notes = [], []
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=waits.append))
    replies = [(403, {"Retry-After": "7"}, ""), (200, {}, "1"), (503, {}, ""), (200, {}, "2")]
    with answering(*replies) as (url, _):
        api = api_at(url, note=notes.append)
        assert (api.call("POST", "/", int, {}), api.call("GET", "/", int)) == (1, 2)
    assert waits == [7, 1] and "answered 403: waiting 7 s" in notes[0]


def test_a_cookie_that_came_for_one_token_does_not_go_with_the_next():
    with answering((200, {"Set-Cookie": "session=ana"}, "1"), (200, {}, "2")) as (url, seen):
        connection = ForgeConnection(url)
        for name in ("ana", "bob"):
            Api(connection, url).call("GET", f"/{name}", int)
    assert seen == ["GET /ana", "GET /bob"]


def test_a_log_is_fetched_without_the_token_and_a_renamed_repo_with_it():
    with answering((200, {}, "it failed, t0ken"), showing=["Authorization"]) as (blobs, fetched):
        replies = (301, {"Location": "/new"}, ""), (302, {"Location": f"{blobs}/log?sig=1"}, "")
        with answering(*replies, showing=["Authorization"]) as (url, seen):
            assert api_at(url).download(f"{url}/old") == "it failed, [token]"
    assert seen == ["GET /old Bearer t0ken", "GET /new Bearer t0ken"]
    assert fetched == ["GET /log?sig=1"]


def test_only_the_end_of_a_long_log_is_kept(monkeypatch):
    monkeypatch.setattr(download, "KEPT_BYTES", 10)
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    long, endless = "line\n" * 10 + "the end", "line\n" * 100
    sized = (200, {"Content-Length": str(len(endless))}, endless)
    replies = (200, {}, long), sized, (206, {}, "ne\nthe end"), (200, {}, endless), sized, sized
    with answering(*replies) as (url, seen):
        api = api_at(url)
        assert api.download(f"{url}/long") == api.download(f"{url}/huge") == "the end"
        for _ in ("one with no length", "a server that ignores the range"):
            with raises(4, "forge_failed", "it has more than"):
                api.download(f"{url}/endless")
    assert seen[2] == "GET /huge bytes=490-"


def test_a_logs_link_must_be_safe_and_is_never_shown():
    replies = [(302, {"Location": "http://example.invalid/log?sig=s3cret"}, "")]
    replies += [(302, {"Location": "/log?sig=s3cret"}, ""), (403, {}, "<Error>expired</Error>")]
    with answering(*replies) as (url, _):
        with raises(4, "forge_failed", "not an HTTPS one"):
            api_at(url).download(f"{url}/logs")
        with raises(4, "no_permission") as caught:
            api_at(url).download(f"{url}/logs")
    assert "s3cret" not in caught.value.with_hint


def test_a_saved_reply_is_used_if_it_still_holds_and_a_full_page_may_have_another(tmp_path):
    first, unchanged = (200, {"ETag": '"a"'}, "[1, 2]"), (304, {}, "")
    replies = first, (200, {}, "[]"), unchanged, (200, {}, "[3]")
    with answering(*replies, showing=["If-None-Match"]) as (url, seen):
        for items, counted in ([1, 2], 2), ([1, 2, 3], 1):
            connection = ForgeConnection(url, store=tmp_path)
            assert list(Api(connection, url).pages("/", int, {"per_page": "2"})) == items
            assert connection.counted == counted
    assert seen[2].endswith('"a"')


def test_a_server_that_never_answers_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        raises(4, "forge_down", "no answer after"),
    ):
        api_at(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1).call("GET", "/", int)


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (502, "<html>", "forge_down"),
        (200, "<html>", "forge_failed"),
        (401, "[]", "bad_token"),
        (404, "{}", "no_permission"),
    ],
)
def test_a_request_that_creates_something_is_not_sent_twice(status, body, code):
    with answering((status, {}, body)) as (url, seen), raises(4, code):
        api_at(url).call("POST", "/pulls", int, {})
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("url", "repo", "site"),
    [
        (
            "https://user:t0ken@git.example.com:8443/gitea/a/b.git/",
            "a/b",
            "https://git.example.com:8443/gitea",
        ),
        ("git@GitHub.com:a/b.git", "a/b", "https://github.com"),
        ("ssh://git@git.example.com:2222/a/b", "a/b", "https://git.example.com"),
        ("/srv/a:b/c.git", "a:b/c", None),
        ("file:///srv/a/b.git", "a/b", None),
    ],
)
def test_what_a_remotes_url_says(url, repo, site):
    assert (address.parse(url).repo, address.parse(url).site) == (repo, site)


def test_where_each_edition_of_github_has_its_api():
    sites = ("ssh.github.com", "acme.ghe.com", "github.example.com", "github.com.example.com")
    assert [github.api_url(f"https://{site}") for site in sites] == [
        "https://api.github.com",
        "https://api.acme.ghe.com",
        "https://github.example.com/api/v3",
        "https://github.com.example.com/api/v3",
    ]
    assert not address.is_safe_for_tokens("http://git.example.com")
