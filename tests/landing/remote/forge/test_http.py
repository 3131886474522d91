import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from helpers import raises

from agenthome.landing.remote.forge import address, github, http
from agenthome.landing.remote.forge.http import Api, ForgeConnection


def api_at(url, timeout=30, **options):
    headers = {"Authorization": "Bearer t0ken"}
    return Api(ForgeConnection(url), url, timeout, headers, "t0ken", **options)


@contextmanager
def answering(*replies):
    """A server that gives these replies in turn. Yields its URL, and the requests that it got."""
    replies, seen = list(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(f"{self.command} {self.path} {self.headers.get('Cookie', '')}".strip())
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = replies.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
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
            assert list(api.pages("/list", list, {}, list)) == [1, 2]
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
