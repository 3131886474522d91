"""A stand-in for GitHub Enterprise Server, with git's own HTTP backend behind it.

Every request to it, and every reply that it makes, is checked against GitHub's own descriptions.
"""

import hashlib
import json
import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import git_server
import graphql
from github_description import (
    check_request,
    completed,
    description,
    graphql_schema,
    has_reply,
    reply_schema,
    validate,
)
from helpers import git

REFUSED = (403, [], {"message": "Resource not accessible by personal access token"})
_IDENTITY = ("-c", "user.name=GitHub", "-c", "user.email=hub@example.invalid")


class Handler(git_server.Handler):
    def do_GET(self):
        url, hub = urlsplit(self.path), self.server.hub
        if url.path == "/api/v3/meta":
            return self.reply(401, ["X-GitHub-Enterprise-Version: 3.19.0"])
        if not url.path.startswith(("/api/v3/", "/api/graphql", "/signed/")):
            return self.reply(404) if url.path.startswith("/api/") else super().do_GET()
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (self.command, url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)))
        try:
            return self.reply(*hub.answer(self.headers, *request, json.loads(raw or "null")))
        except Exception as error:
            hub.faults.append(error)
            return self.reply(418)

    do_POST = do_PATCH = do_PUT = do_GET


class GitHub:
    """The repo `acme/shop`, and any forks of it. All pull requests share the checks and reviews."""

    def __init__(self, server, edition):
        self.spec, self.url, server.hub = description(edition), server.url, self
        self.root, self.bare = server.root, server.root / "acme/shop.git"
        self.pulls, self.reviews, self.comments, self.statuses, self.runs = [], [], [], [], []
        self.issues, self.workflow_runs, self.logs, self.resolved = [], [], {}, set()
        self.required, self.rules, self.settings = [], [], {"allow_auto_merge": True}
        self.merge_state, self.queue, self.is_private = "blocked", set(), True
        self.annotations, self.has_queue = {}, False
        # A smaller page than any that is asked for, so that every list has pages.
        self.page_size = 2
        self.requests, self.counted, self.faults = [], 0, []
        self.forbidden = set()
        """Patterns for the method and the path of the requests that the token may not make."""
        self.planned = {}
        """Replies to make in place of the usual ones, by such a pattern."""

    def answer(self, headers, method, path, query, body):
        self.requests.append(f"{method} {path}")
        if path.startswith("/signed/"):
            assert "Authorization" not in headers
            return 200, [], self.logs[int(path.split("/")[2])].encode()
        assert headers["Authorization"] == f"Bearer {git_server.WRITE}"
        assert headers["Accept"] == "application/vnd.github+json" and headers["User-Agent"]
        self.counted += 1
        if path == "/api/graphql":
            reply = self._graphql(**body)
            return (
                200,
                ["Retry-After: 900"] * ("RATE_LIMIT" in str(reply)),
                json.dumps(reply).encode(),
            )
        check_request(self.spec, method, path, query, body)
        status, extra, reply = self._unusual() or self._usual(method, path, query, body)
        if status == 302:
            assert has_reply(self.spec, method, path, status)
            return status, extra, b""
        schema = reply_schema(self.spec, method, path, status)
        content = json.dumps(reply := completed(self.spec, schema, reply)).encode()
        validate(self.spec, schema, reply)
        # The links count too, since a client cannot know that one of these small pages is full.
        etag = f'W/"{hashlib.sha256(content + str(extra).encode()).hexdigest()}"'
        if (method, status) != ("GET", 200):
            return status, extra, content
        if headers["If-None-Match"] == etag:
            self.counted -= 1
            return 304, [f"ETag: {etag}"], b""
        return status, [*extra, f"ETag: {etag}"], content

    def open_pull(self, head, base, head_repo=None, **fields):
        number, (owner, _, branch) = len(self.pulls) + 1, head.rpartition(":")
        ours = {"id": 1, "full_name": "acme/shop", "private": self.is_private}
        theirs = {"id": 2, "full_name": head_repo or f"{owner}/shop"} if owner else ours
        pull = {"number": number, "html_url": f"{self.url}/acme/shop/pull/{number}", **fields}
        pull |= {"head": {"ref": branch, "repo": theirs}, "base": {"ref": base, "repo": ours}}
        self.pulls.append(pull | {"state": "open", "node_id": f"PR_{number}"})
        return self.pulls[-1]

    def open_issue(self, title, *labels, **fields):
        number = len(self.issues) + 1
        url = f"{self.url}/acme/shop/issues/{number}"
        issue = {"number": number, "html_url": url, "state": "open", "title": title}
        self.issues.append(issue | {"labels": [{"name": name} for name in labels], **fields})

    def job(self, name, conclusion, log=None, run=1, workflow=1):
        """Adds a job of GitHub Actions, which is a check run too."""
        number = max((job.get("id", 0) for job in self.runs), default=0) + 1
        url = f"{self.url}/acme/shop/actions/runs/{run}/job/{number}"
        job = {"id": number, "run_id": run, "name": name, "conclusion": conclusion}
        self.runs.append(job | {"html_url": url})
        self.logs[number] = log or ""
        if all(known["id"] != run for known in self.workflow_runs):
            self.workflow_runs.append({"id": run, "workflow_id": workflow, "conclusion": "success"})
        return self.runs[-1]

    def comment(self, login, body, reply_to=None, state="COMMENTED", **fields):
        """Each comment on a line, and each reply, is in a review."""
        number, by = len(self.comments) + 101, {"user": {"login": login}, **fields}
        self.reviews.append({"id": number + 100, "state": state, "body": "", **by})
        comment = {"id": number, "pull_request_review_id": number + 100, "body": body}
        place = {"in_reply_to_id": reply_to} if reply_to else {}
        self.comments.append(comment | by | place | {"path": "a", "line": 1})
        return number

    def squash(self, number):
        pull = self.pulls[number - 1]
        tree = git(self.bare, "merge-tree", "--write-tree", "main", pull["head"]["sha"])
        made = git(self.bare, *_IDENTITY, "commit-tree", "-p", "main", "-m", pull["title"], tree)
        git(self.bare, "update-ref", "refs/heads/main", made)
        pull |= {"state": "closed", "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": made}
        return made

    def update_branch(self, head):
        tree = git(self.bare, "merge-tree", "--write-tree", "main", head["sha"])
        parents = ("-p", head["sha"], "-p", "main")
        made = git(self.bare, *_IDENTITY, "commit-tree", *parents, "-m", "Merge main", tree)
        git(self.bare, "update-ref", f"refs/heads/{head['ref']}", made)

    def _unusual(self):
        if any(re.search(key, self.requests[-1]) for key in self.forbidden):
            return REFUSED
        matching = (r for key, r in self.planned.items() if r and re.search(key, self.requests[-1]))
        return next(matching, [None]).pop(0)

    def _current(self, pull):
        if pull["state"] == "open" and not pull.get("is_fixed"):
            repo = self.root / f"{pull['head']['repo']['full_name']}.git"
            where = repo if repo.exists() else self.bare
            pull["head"]["sha"] = git(where, "rev-parse", pull["head"]["ref"], status=None)
        return pull

    def _usual(self, method, path, query, body):
        match method, path.removeprefix("/repos/acme/shop").split("/")[1:]:
            case "GET", []:
                return 200, [], self.settings
            case "GET", ["user"]:
                return 200, [], {"login": "dev"}
            case "GET", ["issues"]:
                labelled = (i for i in self.issues if {"name": query["labels"]} in i["labels"])
                return self._page(query, [i for i in labelled if i["state"] == query["state"]])
            case "GET", ["issues", number]:
                found = self.issues[int(number) - 1 : int(number)]
                return (200, [], found[0]) if found else (404, [], {"message": "Not Found"})
            case "GET", ["branches", _]:
                checks = {"required_status_checks": {"contexts": self.required}}
                return 200, [], {"protection": checks}
            case "GET", ["rules", "branches", _]:
                return self._page(query, self.rules)
            case "GET", ["pulls"]:
                found = [self._current(pull) for pull in self.pulls if pull["state"] == "open"]
                return self._page(query, found[::-1])
            case "POST", ["pulls"]:
                return 201, [], self._current(self.open_pull(**body))
            case _, ["pulls", number, *rest]:
                pull = self._current(self.pulls[int(number) - 1])
                return self._about_pull(pull, rest, query, body)
            case "GET", ["commits", _, "status"]:
                return self._page(query, self.statuses, "statuses")
            case "GET", ["commits", _, "check-runs"]:
                return self._page(query, self.runs, "check_runs")
            case "GET", ["check-runs", job, "annotations"]:
                return self._page(query, self.annotations.get(int(job), []))
            case "GET", ["actions", "runs"]:
                return self._page(query, self.workflow_runs, "workflow_runs")
            case "GET", ["actions", "runs", run, "jobs"]:
                return self._page(query, [j for j in self.runs if j["run_id"] == int(run)], "jobs")
            case "GET", ["actions", "jobs", job, "logs"]:
                return 302, [f"Location: {self.url}/signed/{job}?sig=s3cret"], None
        raise AssertionError(f"the stand-in has no {method} {path}")

    def _about_pull(self, pull, rest, query, body):
        match rest:
            case []:
                pull |= body or {}
                return 200, [], pull | {"mergeable_state": self.merge_state}
            case ["reviews"]:
                return self._page(query, self.reviews)
            case ["comments"]:
                return self._page(query, self.comments)
            case ["merge"]:  # The token is an admin's, which no rule stops.
                assert body["sha"] == pull["head"]["sha"]
                pull["merged_by_method"] = body["merge_method"]
                return 200, [], {"merged": True, "sha": self.squash(pull["number"])}
            case ["update-branch"]:
                assert body["expected_head_sha"] == pull["head"]["sha"]
                self.update_branch(pull["head"])
                return 202, [], {}
        raise AssertionError(f"the stand-in has no {rest} for a pull request")

    def _page(self, query, items, key=None):
        size = self.page_size
        end = int(query["page"]) * size
        links = [f'Link: <{self.url}/next>; rel="next"'] if items[end:] else []
        return 200, links, {key: items[end - size : end]} if key else items[end - size : end]

    def _graphql(self, query, variables):
        """It is run against the schema, which refuses a wrong query and shapes the reply."""
        assert graphql.validate(graphql_schema(), graphql.parse(query)) == []
        if unusual := self._unusual():
            return {"errors": [{"type": "FORBIDDEN", **unusual[2]}]}
        root = {
            "repository": {"pullRequest": {"reviewThreads": self._threads}},
            "node": self._node,
            "enablePullRequestAutoMerge": self._enable,
            "disablePullRequestAutoMerge": self._disable,
            "dequeuePullRequest": lambda _, input: self.queue.remove(input["id"]),
        }
        result = graphql.graphql_sync(graphql_schema(), query, root, variable_values=variables)
        assert all(isinstance(e.original_error, PermissionError) for e in result.errors or ())
        return result.formatted

    def _node(self, _, id):
        state = {"isInMergeQueue": id in self.queue, "isMergeQueueEnabled": self.has_queue}
        return {"__typename": "PullRequest", **state}

    def _threads(self, _, first, after):
        ids = [comment["id"] for comment in self.comments if "in_reply_to_id" not in comment]
        end = int(after or 0) + self.page_size
        nodes = [
            {"isResolved": n in self.resolved, "comments": {"nodes": [{"fullDatabaseId": str(n)}]}}
            for n in ids[end - self.page_size : end]
        ]
        return {"nodes": nodes, "pageInfo": {"hasNextPage": bool(ids[end:]), "endCursor": end}}

    def _enable(self, _, input):
        if not self.settings["allow_auto_merge"]:
            raise PermissionError("Pull request Auto merge is not allowed for this repository")
        if self.merge_state in ("clean", "unstable"):
            raise PermissionError(f"Pull request Pull request is in {self.merge_state} status")
        method = {"merge_method": input["mergeMethod"].lower()}
        self.pulls[int(input["pullRequestId"][3:]) - 1]["auto_merge"] = method

    def _disable(self, _, input):
        del self.pulls[int(input["pullRequestId"][3:]) - 1]["auto_merge"]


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
        assert not hub.faults, hub.faults
