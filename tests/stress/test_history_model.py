"""Random lands, syncs, reverts and a person's commits, held against a simple model of main."""

import random
from itertools import count

import pytest
from helpers import commit, configure, git, signal, slow_except

NAMES = ("ana", "bob")
CASES = [f"{strategy} {seed}" for strategy in ("merge", "rebase", "squash") for seed in range(3)]


class Model:
    """Each piece of work is a file of its own, and a change to its author's own list."""

    def __init__(self, team, repo, strategy, chance):
        self.team, self.repo, self.strategy, self.chance = team, repo, strategy, chance
        self.numbers = count()
        self.on_main, self.tips = set(), [git(repo, "rev-parse", "main")]
        self.unlanded = {name: set() for name in NAMES}
        self.last_land = dict.fromkeys(NAMES)
        """The files of each agent's latest land, unless that has been reverted."""

    def work(self, name):
        if name == "ana" and not self.unlanded[name]:  # The other works with no tasks.
            self.team.assign(name, f"Task {next(self.numbers)}")
        file, worktree = f"work/{name}-{next(self.numbers)}", self.team.path(name)
        own = worktree / f"lists/{name}"
        commit(worktree, {file: file, f"lists/{name}": f"{read(own)}{file}\n"})
        self.unlanded[name].add(file)

    def person_commits(self, name):
        file = f"work/person-{next(self.numbers)}"
        commit(self.repo, {file: file})
        self.on_main.add(file)

    def sync(self, name):
        self.team.sync(name)

    def catch_up_with_git(self, name):
        command = self.chance.choice([("merge", "--no-edit"), ("rebase",)])
        git(self.team.path(name), *command, "main")

    def land(self, *names):
        names = [name for name in names if self.unlanded[name]]
        if "ana" in names:
            signal(self.team.agents()[0])
        assert not names or self.team.land_many(names).failed == ()
        for name in names:
            self.on_main |= self.unlanded[name]
            self.last_land[name], self.unlanded[name] = self.unlanded[name], set()

    def land_both(self, name):
        self.land(*self.chance.sample(NAMES, 2))

    def revert(self, name):
        """An agent that has gone on to another task would not get the work back."""
        if not self.last_land[name] or (name == "ana" and self.unlanded[name]):
            return
        has_retired = not self.unlanded[name] and self.chance.random() < 0.3
        if has_retired:
            self.team.retire(name)
        self.team.revert(name)
        if has_retired:
            self.team.restore(name)
        self.on_main -= self.last_land[name]
        self.unlanded[name] |= self.last_land[name]
        self.last_land[name] = None

    def check(self):
        assert set(git(self.repo, "ls-files", "work").split()) == self.on_main
        for name in NAMES:
            own = {file for file in self.on_main if file.startswith(f"work/{name}")}
            assert set(read(self.repo / "lists" / name).split()) == own
        self.tips.append(git(self.repo, "rev-parse", "main"))
        assert set(self.tips) <= set(git(self.repo, "rev-list", "--first-parent", "main").split())
        assert self.strategy == "merge" or not git(self.repo, "rev-list", "--merges", "main")
        assert git(self.repo, "status", "--porcelain") == ""


def read(path):
    return path.read_text() if path.exists() else ""


@pytest.mark.parametrize("case", slow_except(CASES, *CASES[::3]))
def test_main_has_exactly_the_unreverted_work_on_one_line(team, repo, case):
    strategy = case.split()[0]
    configure(repo, f"land.strategy = '{strategy}'")
    team.add_many(NAMES)
    chance = random.Random(case)
    model = Model(team, repo, strategy, chance)
    steps = [model.work] * 4 + [model.land, model.revert] * 3 + [model.sync, model.land_both]
    steps += [model.person_commits, model.catch_up_with_git]
    for _ in range(36):
        chance.choice(steps)(chance.choice(NAMES))
        model.check()
    model.land(*NAMES)
    model.check()
    assert "Revert" in git(repo, "log", "--format=%s")
