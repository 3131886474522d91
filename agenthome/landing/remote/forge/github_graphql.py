"""The few things for which GitHub has no REST API."""

from dataclasses import replace
from typing import Any, Literal

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.http import Api
from agenthome.util.value import Value

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      }
    }
  }
}"""
_ENABLE = """
mutation($id: ID!, $method: PullRequestMergeMethod) {
  enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method}) { clientMutationId }
}"""
_DISABLE = """
mutation($id: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId }
}"""
_QUEUE = """
query($id: ID!) {
  node(id: $id) { ... on PullRequest { isInMergeQueue isMergeQueueEnabled } }
}"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_MAX_PAGES = 20
_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND")


class _Problem(Value):
    message: str
    type: str = ""


class _Reply(Value):
    data: Any = None
    errors: tuple[_Problem, ...] = ()


class GraphQl:
    def __init__(self, rest: Api) -> None:
        self._api = replace(rest, url=rest.url.removesuffix("/v3"))

    def resolved_threads(self, owner: str, name: str, number: int) -> set[int]:
        """The id of each one's first comment."""
        found, after = set[int](), None
        for _ in range(_MAX_PAGES):
            data = self._call(_THREADS, owner=owner, name=name, number=number, after=after)
            try:
                page = data["repository"]["pullRequest"]["reviewThreads"]
                resolved = (node for node in page["nodes"] if node["isResolved"])
                firsts = (first for node in resolved for first in node["comments"]["nodes"])
                found.update(int(first["fullDatabaseId"]) for first in firsts)
                if not page["pageInfo"]["hasNextPage"]:
                    break
                after = page["pageInfo"]["endCursor"]
            except (LookupError, TypeError, ValueError):
                raise _failure(_Problem("its answer has no review threads")) from None
        return found

    def enable_auto_merge(self, node_id: str, method: str) -> None:
        """If the branch has a merge queue, this is also the way into that."""
        self._call(_ENABLE, id=node_id, method=method.upper())

    def disable_auto_merge(self, node_id: str) -> None:
        self._call(_DISABLE, id=node_id)

    def queue(self, node_id: str) -> Literal["queued", "required", "none"]:
        """How a pull request stands to the merge queue of its base branch."""
        match self._call(_QUEUE, id=node_id):
            case {"node": {"isInMergeQueue": True}}:
                return "queued"
            case {"node": {"isMergeQueueEnabled": True}}:
                return "required"
        return "none"

    def dequeue(self, node_id: str) -> None:
        self._call(_DEQUEUE, id=node_id)

    def _call(self, query: str, **variables: object) -> Any:
        """A request that fails still has the status 200."""
        reply = self._api.call("POST", "/graphql", _Reply, {"query": query, "variables": variables})
        if reply.errors:
            raise _failure(reply.errors[0])
        return reply.data


def _failure(problem: _Problem) -> FailedError:
    code = "no_permission" if problem.type in _REFUSALS else "forge_failed"
    reason = problem.message[:1000]
    hint = "Fix what it reports, then run the same command again."
    return FailedError(code, f"GitHub answered: {reason}", hint, reason=reason)
