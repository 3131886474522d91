"""Reviews, syncing, landing and pull requests, for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import agenthome
from agenthome.cli.formatting import Remark, display_path, one_line, wrapped
from agenthome.errors import short_list
from agenthome.util.text import count


def reviewed(review: agenthome.Review) -> str:
    commit = f"{review.agent}'s commit {review.commit[:10]}"
    if review.verdict == "approved":
        return f"Approved {commit}."
    return f"Rejected {commit}. {review.agent} gets your note."


def synced(result: agenthome.Merged) -> str:
    if result.before == result.after:
        return f"{result.agent} is up to date."
    paths = count(len(result.paths), "path")
    return f"Synced {result.agent} to {result.after[:10]}: {paths} changed."


def landed(result: agenthome.Landed, *, check_only: bool = False, dry_run: bool = False) -> str:
    paths = short_list(result.paths) or "no file changed"
    if dry_run and result.paths:
        return f"If its checks pass, {result.agent} would change {paths}"
    if result.paths:
        paths += f" ({_evidence(result.evidence, None)})"
    if check_only and result.paths:
        return f"{result.agent} passes every gate, and would change {paths}"
    if result.before == result.after:
        return f"{result.branch} already has all of {result.agent}'s work."
    return f"Landed {result.agent} on {result.branch} at {result.after[:10]}: {paths}"


def landed_and_why(result: agenthome.Landed, *, check_only: bool, dry_run: bool) -> Iterator[str]:
    yield from wrapped(landed(result, check_only=check_only, dry_run=dry_run), break_words=False)
    if result.why and result.paths:
        yield from wrapped(f"  {one_line(result.why)}")
    if result.retired and not (result.paths or dry_run):
        yield f"{result.agent} has retired."
    elif result.retired:
        yield _retired([result.agent], dry_run=dry_run)


def batch(result: agenthome.Batch, *, check_only: bool, dry_run: bool) -> Iterator[str]:
    verb = f"Landed on {result.branch} at {result.after[:10]}"
    if dry_run or check_only:
        verb = "Would land, if their checks pass" if dry_run else "Passed every gate"
    if result.landed:
        others = {name: f"{name} (on {branch})" for name, branch in result.branches.items()}
        yield f"{verb}: {', '.join(others.get(name, name) for name in result.landed)}"
    if not dry_run:
        for name, evidence in result.evidence.items():
            where = f" at {result.commits[name][:10]}" if name in result.commits else ""
            yield f"  {name}{where} ({_evidence(evidence, result.why.get(name))})"
    if result.retired:
        yield _retired(result.retired, dry_run=dry_run)
    for failure in result.failed:
        yield f"Not {failure.agent}: {failure.reason}"
        yield f"  {failure.hint}"
        if failure.log:
            yield f"  Its log is {display_path(failure.log)}"


def _retired(names: Sequence[str], *, dry_run: bool) -> str:
    return f"{'Would then retire' if dry_run else 'Retired'} {', '.join(names)}."


def reverted(result: agenthome.Reverted, *, dry_run: bool) -> Iterator[str]:
    name, branch, paths = result.agent, result.branch, short_list(result.paths)
    changed = f"{paths} ({_evidence(result.evidence, None)})"
    if not result.paths:
        yield f"{name}'s work is already off {branch}."
    elif dry_run:
        yield f"If its check passes, reverting {name}'s work would change {paths}"
    elif result.remote_branch:
        where = result.pull_request.url if result.pull_request else result.remote_branch
        yield f"Submitted the revert of {name}'s work: {where}"
        yield f"  changes  {changed}"
        if not result.pull_request:
            yield "No pull request was opened: the remote is on no forge that agenthome knows."
        yield "Once it is merged, run `agenthome pull`."
    else:
        yield f"Reverted {name}'s work on {branch} at {result.after[:10]}: {changed}"
    if len(result.tasks) > 1 and (result.paths or result.goes_to):
        yield f"These tasks landed together, so all of them open again: {', '.join(result.tasks)}"
    elif result.task and result.goes_to:
        yield f"The task {result.task} is open again."
    if result.goes_to == "agent":
        yield f"It is {name}'s to fix. Then run `agenthome land {name}`."
    elif result.goes_to == "restored agent":
        yield f"To have it fixed: agenthome team restore {name} && agenthome team up {name}"
    elif result.goes_to == "backlog":
        yield "It is in the backlog, so `agenthome run` gives it to a new worker."
    elif result.before != result.after and not result.remote_branch:
        yield f"{name} has moved on, so no branch has the work now."
        yield f"To fix it, start with `git revert {result.after[:10]}` in an agent's worktree."


def submitted(result: agenthome.Submitted, *, dry_run: bool = False) -> list[str]:
    target = f"{result.commit[:10]} to {result.remote}/{result.branch}"
    if dry_run:
        return [f"If its checks pass, {result.agent} would push {target}"]
    target += f" ({_evidence(result.evidence, result.why)})"
    if result.pull_request:
        lines = [
            f"Submitted {result.agent}: {result.pull_request.url}",
            f"  pushed  {target}",
            f"  state   {_pull_request(result.pull_request)}",
        ]
        if why := _blocked(result.pull_request):
            lines.append(f"          {why}")
        return lines
    return [
        f"Pushed {result.agent}'s {target}",
        "No pull request was opened: the remote is on no forge that agenthome knows.",
        "Open one yourself or, for GitHub, Gitea or Forgejo, set [forge] in agenthome.toml.",
    ]


def pulled(result: agenthome.Pulled, *, dry_run: bool) -> Iterator[str]:
    if result.before == result.after:
        yield f"{result.branch} is up to date with {result.upstream}."
    else:
        verb = "Would move" if dry_run else "Moved"
        yield f"{verb} {result.branch} to {result.upstream}, at {result.after[:10]}."
    would = "would be " if dry_run else ""
    for item in result.submitted:
        pull = item.pull_request
        what = _pull_request(pull) if pull else f"{item.branch} (no pull request)"
        outcome = {
            "landed": f"{would}landed; {item.detail}".removesuffix("; "),
            "sent_back": f"{would}sent back: {item.detail}",
            "waiting": f"not sent back yet: {item.detail}",
        }.get(item.outcome, item.detail or _blocked(pull))
        line = f"  {item.agent}, {what}: {outcome}".removesuffix(": ")
        yield from wrapped(line, break_words=False)
    names = " ".join(item.agent for item in result.submitted if item.outcome == "sent_back")
    if names and not dry_run:
        yield Remark(f"hint: Run `agenthome team up {names}`, wait for the fix, then submit again.")


def _blocked(pull: agenthome.PullRequest | None) -> str:
    return f"not merged yet: {one_line(pull.blocked_by)}" if pull and pull.blocked_by else ""


def _evidence(evidence: str, why: str | None) -> str:
    if evidence == "untested":
        return "untested: no land.check ran, so nothing was tested"
    return f"{evidence}: {why}" if why else evidence


def _pull_request(pull: agenthome.PullRequest) -> str:
    if pull.state != "open":
        return f"#{pull.number} {pull.state}"
    facts = {
        f"#{pull.number} {'draft' if pull.draft else 'open'}": True,
        f"checks {pull.checks}": pull.checks != "none",
        f"no report yet from {one_line(short_list(pull.missing_checks))}": pull.missing_checks,
        f"optional {one_line(short_list(pull.optional_failures))} failed": pull.optional_failures,
        "changes requested": pull.changes_requested,
        "conflicts": pull.conflicts,
        "auto-merge": pull.auto_merge,
    }
    return ", ".join(fact for fact, applies in facts.items() if applies)
