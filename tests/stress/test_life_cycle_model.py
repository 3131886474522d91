"""Any sequence of commands and edits leaves main untouched and loses nothing."""

import tempfile
from pathlib import Path

import pytest
from helpers import commit, git, make_repo, snapshot, tree, write
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from agenthome import RefusedError, Team

PATHS = st.sampled_from(["README.md", "src/app.py", "new/file", ".env", "é b"])
CONTENT = st.binary(max_size=6)


class LifeCycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.repo = make_repo(Path(tempfile.mkdtemp(dir=Path.cwd())))
        self.team = Team.open(self.repo)
        self.main_checkout = self.main_now()
        self.live, self.saved, self.made = {}, {}, 0

    def main_now(self):
        asked = git(self.repo, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        return asked, git(self.repo, "status", "--porcelain"), tree(self.repo)

    def pick(self, data, among):
        return data.draw(st.sampled_from(sorted(among)))

    @initialize(spares=st.integers(0, 2))
    def start(self, spares):
        self.team.fill_spares(spares)
        self.add("developer")

    @precondition(lambda self: self.made < 3)
    @rule(profile=st.sampled_from(["developer", "coordinator"]))
    def add(self, profile):
        self.made += 1
        self.live[f"a{self.made}"] = self.team.add(f"a{self.made}", profile)

    @precondition(lambda self: self.live)
    @rule(
        data=st.data(), path=PATHS, content=CONTENT, how=st.sampled_from(["edit", "stage", "note"])
    )
    def edit(self, data, path, content, how):
        agent = self.live[self.pick(data, self.live)]
        write(agent.home / "reports" if how == "note" else agent.worktree, {path: content})
        if how == "stage":
            git(agent.worktree, "add", "--force", path)

    @precondition(lambda self: self.live)
    @rule(data=st.data(), path=PATHS)
    def commit(self, data, path):
        agent = self.live[self.pick(data, self.live)]
        commit(agent.worktree, {path: git(agent.worktree, "rev-parse", "HEAD")})

    @precondition(lambda self: self.live)
    @rule(data=st.data(), force=st.booleans())
    def retire(self, data, force):
        name = self.pick(data, self.live)
        before = snapshot(self.live[name])
        is_dirty = bool(git(self.live[name].worktree, "status", "--porcelain"))
        if is_dirty and not force:
            with pytest.raises(RefusedError):
                self.team.retire(name)
            assert snapshot(self.live[name]) == before
        else:
            self.team.retire(name, force=force)
            assert not self.live.pop(name).home.exists()
            self.saved[name] = before

    @precondition(lambda self: self.saved)
    @rule(data=st.data())
    def restore(self, data):
        self.bring_back(self.pick(data, self.saved))

    def bring_back(self, name):
        git(self.repo, "gc", "--prune=now")
        self.live[name] = self.team.restore(name)
        assert snapshot(self.live[name]) == self.saved.pop(name)

    @precondition(lambda self: self.live)
    @rule(data=st.data())
    def refresh(self, data):
        agent = self.live[self.pick(data, self.live)]
        before = snapshot(agent)
        (agent.home / "AGENTS.md").unlink()
        self.team.refresh()
        assert snapshot(agent) == before

    @invariant()
    def main_is_untouched(self):
        assert self.main_now() == self.main_checkout
        assert {a.name: a.state for a in self.team.agents()} == dict.fromkeys(self.live, "ready")

    def teardown(self):
        for name in list(self.saved):
            self.bring_back(name)


@pytest.mark.slow
def test_the_life_cycle():
    quick = settings(
        max_examples=8, stateful_step_count=15, suppress_health_check=list(HealthCheck)
    )
    run_machine(LifeCycle, settings=quick)
