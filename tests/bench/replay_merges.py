"""Put a project's real merges through the gates that could stop good work, and count refusals.

    python tests/bench/replay_merges.py REPO [--merges N] [--check COMMAND] [--earlier N]

Each merge's second parent is an agent's work, its first parent is main, and the agent started where
the branch left main. REPO is only read. `--check` runs the project's own code, with your rights.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

from agenthome import AgenthomeError, Team
from agenthome.git import objects, refs, status
from agenthome.git.runner import git
from agenthome.landing import candidate
from agenthome.landing.delivery import Delivery, LandOptions
from agenthome.landing.evidence import checks, mains_tests
from agenthome.landing.gates import changed_tests, incomplete_work, undoes_work


def agent_in_a_clone(source, folder, check):
    os.environ.update(HOME=str(folder), XDG_CONFIG_HOME=str(folder / "config"))
    os.environ.update(XDG_STATE_HOME=str(folder / "state"), XDG_CACHE_HOME=str(folder / "cache"))
    repo = folder / "project"
    git(folder, "clone", "-q", "--shared", source, repo)
    (repo / "agenthome.toml").write_text(f"[land]\ncheck = '''{check or 'true'}'''\n")
    Team.open(repo).trust()
    team = Team.open(repo)
    # An empty start keeps the add from fetching submodules.
    identity = {"user.name": "Replay", "user.email": "replay@example.invalid"}
    empty = git(repo, "commit-tree", "-m", "Empty", git(repo, "mktree").text, config=identity).text
    team.add("replay", base=empty)
    return team._teams().of("replay").agent("replay")


def fork_point(repo, main, tip, earlier):
    own = git(repo, "rev-list", "--first-parent", tip, f"^{main}").lines
    fork = refs.resolve(repo, f"{own[-1]}^") if own else None
    return fork and (refs.resolve(repo, f"{fork}~{earlier}") or fork)


def refusal(gate, merged):
    try:
        gate(merged)
    except AgenthomeError as error:
        return error
    return None


def replay(agent, merge, main, tip, args):
    """Yields what this merge counts towards."""
    repo = agent.repo
    start = fork_point(repo, main, tip, args.earlier)
    if start is None:
        return
    clean = status.Status(tip, None, *[frozenset()] * 4)
    delivery = Delivery(agent.replace(base=start), None, tip, clean, LandOptions(check_only=True))
    try:
        merged = candidate.build(delivery, main)
    except AgenthomeError:
        # The agent would have had to merge main first. The project's merge is that resolution.
        yield "resolved a conflict in the merge itself"
        tree = refs.tree_of(repo, merge)
        tip = objects.internal_commit(repo, tree, (tip, main), "Merge main")
        merged = candidate.build(delivery.replace(commit=tip), main)
    yield "merges"
    if git(repo, "rev-list", "-1", "--merges", tip, f"^{main}").raw:
        yield "had merged into the branch"
    gates = [undoes_work.GATE.on_merge, incomplete_work.GATE.on_merge]
    if mains_tests.restore(merged):
        yield "need a second run of the check"
        if args.check and passes_check(merged):
            yield "passed the first run, and had the second"
            gates.append(changed_tests.GATE.after_check)
    for error in filter(None, (refusal(gate, merged) for gate in gates)):
        print(f"{merge[:10]} {error.code}: {error.message}", flush=True)
        yield f"refused: {error.code}"


def passes_check(merged):
    return not refusal(lambda m: checks.run(m.agent, m.result, "landing", m.main), merged)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--merges", type=int, default=100, help="how many, from the newest")
    parser.add_argument("--check", help="the project's tests; without it, none is run")
    parser.add_argument("--earlier", type=int, default=0, help="start this many commits earlier")
    args = parser.parse_args()
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        agent = agent_in_a_clone(args.repo.resolve(), Path(folder), args.check)
        walk = ("--first-parent", "--min-parents=2", "--max-parents=2", "--parents")
        for row in git(agent.repo, "rev-list", *walk, f"-{args.merges}", "HEAD").lines:
            counts.update(replay(agent, *row.split(), args))
    for what, number in counts.items():
        print(f"{number:5}  {what}")


if __name__ == "__main__":
    main()
