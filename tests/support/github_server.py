"""A stand-in for GitHub Enterprise Server, with git's own HTTP backend behind it.

Every request to it, and every reply that it makes, is checked against GitHub's OpenAPI description.
"""

import json
import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import git_server
import jsonschema
from helpers import ROOT, git, lacking

DESCRIPTIONS = ROOT / ".venv/npm/node_modules/@octokit/openapi/generated"
EDITIONS = ("api.github.com", "ghes-3.19")
PAGE = 2  # Smaller than any that is asked for, so that every list has pages.


def _with_nulls(node):
    """OpenAPI 3.0 has `nullable` where JSON Schema has the type `null`."""
    return {"anyOf": [{"type": "null"}, node]} if node.pop("nullable", None) is True else node


@cache
def description(edition):
    if not DESCRIPTIONS.is_dir():
        lacking("GitHub's OpenAPI description is installed by `tests/run --all`")
    return json.loads((DESCRIPTIONS / f"{edition}.json").read_text(), object_hook=_with_nulls)


def resolved(spec, node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = spec["components"][kind][name]
    return node


def validate(spec, schema, value):
    jsonschema.Draft4Validator({"allOf": [schema], "components": spec["components"]}).validate(
        value
    )


def operation(spec, method, path):
    for template, item in spec["paths"].items():
        pattern = re.sub(r"\{\w*number\}|\{\w+_id\}", r"\\d+", template)
        if re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", pattern), path) and method.lower() in item:
            return item[method.lower()]
    raise AssertionError(f"GitHub has no {method} {path}")


def check_request(spec, method, path, query, body):
    found = operation(spec, method, path)
    parameters = [resolved(spec, parameter) for parameter in found.get("parameters", ())]
    schemas = {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}
    for name, value in query.items():
        validate(
            spec, schemas[name], int(value) if schemas[name].get("type") == "integer" else value
        )
    assert (body is not None) == ("requestBody" in found)
    if body is not None:
        schema = found["requestBody"]["content"]["application/json"]["schema"]
        validate(spec, schema | {"additionalProperties": False}, body)


def reply_schema(spec, method, path, status):
    """Any request can meet a rate limit or a server's error, so operations do not list them."""
    general = {"$ref": "#/components/responses/forbidden"}
    responses = operation(spec, method, path)["responses"]
    response = responses[str(status)] if status < 300 else responses.get(str(status), general)
    return resolved(spec, response)["content"]["application/json"]["schema"]


def completed(spec, schema, value=...):
    """`value`, with something valid for each required field that it leaves out."""
    schema = resolved(spec, schema)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        is_nullable = choices[0] == {"type": "null"}
        return None if is_nullable and value in (..., None) else completed(spec, choices[-1], value)
    if schema.get("type") == "array":
        return [completed(spec, schema["items"], item) for item in ([] if value is ... else value)]
    if "properties" in schema:
        given = {} if value is ... else value
        known = [
            key for key in (*schema.get("required", ()), *given) if key in schema["properties"]
        ]
        return {k: completed(spec, schema["properties"][k], given.get(k, ...)) for k in known}
    if value is not ...:
        return value
    blank = {"string": "x", "integer": 1, "number": 1, "boolean": False, "object": {}}
    return schema["enum"][0] if "enum" in schema else blank[schema["type"]]


class Handler(git_server.Handler):
    def do_GET(self):
        url, hub = urlsplit(self.path), self.server.hub
        if url.path == "/api/v3/meta":
            return self.reply(401, ["X-GitHub-Enterprise-Version: 3.19.0"])
        if not url.path.startswith("/api/v3/"):
            return self.reply(404) if url.path.startswith("/api/") else super().do_GET()
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (self.command, url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)))
        try:
            status, headers, body = hub.answer(self.headers, *request, json.loads(raw or "null"))
        except Exception as error:
            hub.faults.append(error)
            return self.reply(418)
        return self.reply(status, headers, json.dumps(body).encode())

    do_POST = do_PATCH = do_GET


class GitHub:
    """One repo, `acme/shop`."""

    def __init__(self, server, edition):
        self.spec, self.url, server.hub = description(edition), server.url, self
        self.bare = server.root / "acme/shop.git"
        self.pulls, self.reviews, self.comments, self.statuses, self.runs = [], [], [], [], []
        self.issues = []
        self.requests, self.faults = [], []
        self.planned = {}
        """Replies to make in place of the usual ones, by a pattern for the method and the path."""

    def answer(self, headers, method, path, query, body):
        self.requests.append(f"{method} {path}")
        assert headers["Authorization"] == f"Bearer {git_server.WRITE}"
        assert headers["Accept"] == "application/vnd.github+json" and headers["User-Agent"]
        check_request(self.spec, method, path, query, body)
        planned = next(
            (r for key, r in self.planned.items() if r and re.search(key, self.requests[-1])), None
        )
        status, extra, reply = planned.pop(0) if planned else self._usual(method, path, query, body)
        schema = reply_schema(self.spec, method, path, status)
        reply = completed(self.spec, schema, reply)
        validate(self.spec, schema, reply)
        return status, extra, reply

    def open_pull(self, head, base, repo_id=1, **fields):
        number = len(self.pulls) + 1
        url = f"{self.url}/acme/shop/pull/{number}"
        self.pulls.append({"number": number, "html_url": url, "state": "open", **fields})
        self.pulls[-1] |= {
            "head": {"ref": head, "repo": {"id": repo_id}},
            "base": {"ref": base, "repo": {"id": 1}},
        }
        return self.pulls[-1]

    def open_issue(self, title, *labels, **fields):
        number = len(self.issues) + 1
        url = f"{self.url}/acme/shop/issues/{number}"
        issue = {"number": number, "html_url": url, "state": "open", "title": title}
        self.issues.append(issue | {"labels": [{"name": name} for name in labels], **fields})

    def _usual(self, method, path, query, body):
        for pull in (pull for pull in self.pulls if pull["state"] == "open"):
            pull["head"]["sha"] = git(self.bare, "rev-parse", pull["head"]["ref"], status=None)
        match method, path.removeprefix("/repos/acme/shop").split("/")[1:]:
            case "GET", ["user"]:
                return 200, [], {"login": "dev"}
            case "GET", ["issues"]:
                labelled = (i for i in self.issues if {"name": query["labels"]} in i["labels"])
                return self._page(query, [i for i in labelled if i["state"] == query["state"]])
            case "GET", ["issues", number]:
                found = self.issues[int(number) - 1 : int(number)]
                return (200, [], found[0]) if found else (404, [], {"message": "Not Found"})
            case "GET", ["pulls"]:
                return self._page(query, [pull for pull in self.pulls if pull["state"] == "open"])
            case "POST", ["pulls"]:
                return 201, [], self.open_pull(**body)
            case _, ["pulls", number]:
                self.pulls[int(number) - 1] |= body or {}
                return 200, [], self.pulls[int(number) - 1]
            case "GET", ["pulls", _, "reviews"]:
                return self._page(query, self.reviews)
            case "GET", ["pulls", _, "reviews", _, "comments"]:
                return self._page(query, self.comments)
            case "GET", ["commits", _, "status"]:
                return self._page(query, self.statuses, "statuses")
            case "GET", ["commits", _, "check-runs"]:
                return self._page(query, self.runs, "check_runs")
        raise AssertionError(f"the stand-in has no {method} {path}")

    def _page(self, query, items, key=None):
        end = int(query["page"]) * PAGE
        links = [f'Link: <{self.url}/next>; rel="next"'] if items[end:] else []
        return 200, links, {key: items[end - PAGE : end]} if key else items[end - PAGE : end]


@contextmanager
def serving(repo, folder, edition):
    """Make it the repo's `origin`, with a token in git's credential helper."""
    git(folder, "clone", "-q", "--bare", repo, "acme/shop.git")
    with git_server.serving(folder, Handler) as server:
        hub = GitHub(server, edition)
        git(repo, "remote", "add", "origin", f"{server.url}/acme/shop.git")
        git(repo, "config", "--global", "credential.helper", "store")
        with_token = server.url.replace("//", f"//dev:{git_server.WRITE}@")
        (Path.home() / ".git-credentials").write_text(with_token + "\n")
        yield hub
        assert hub.faults == []
