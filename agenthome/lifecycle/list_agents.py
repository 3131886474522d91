"""`team list`. It takes no lock and writes nothing, so it can run beside anything."""

from collections.abc import Callable
from dataclasses import replace

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agent_changes, agents
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.util import parallel
from agenthome.workspace import health


def live(site: Site, task_of: Callable[[Site, Record], str | None]) -> list[Agent]:
    good, bad = agents.scan(site.store)
    good = [record for record in good if site.holds(record.home)]
    tips = refs.branches(site.repo) if good and site.has_repo else {}
    main = tips.get(site.main_branch) if tips else None
    theirs = [tips[record.branch] for record in good if record.branch in tips]
    distance = refs.distances(site.repo, theirs, main) if main else {}

    def look(record: Record) -> Agent | None:
        ahead, behind = distance.get(tips.get(record.branch or "", ""), (None, None))
        agent = replace(describe(site, record), ahead=ahead, behind=behind)
        try:
            with disk_errors():
                agent = replace(_with_disk(site, record, agent), task=task_of(site, record))
        except AgenthomeError as error:
            agent = replace(agent, state="broken", problem=error.message)
        if agent.state == "broken" and (now := agents.find(site.store, record.name)) != record:
            return look(now) if now else None  # Another command changed it while we looked.
        return agent

    unreadable = [Agent(name, "broken", problem=error.message) for name, error in bad.items()]
    found = [*filter(None, parallel.each(look, good)), *unreadable]
    return sorted(found, key=lambda agent: agent.name.lower())


def _with_disk(site: Site, record: Record, agent: Agent) -> Agent:
    if problems := health.problems(site, record):
        state = agent.state if record.operation else "broken"
        return replace(agent, state=state, problem=problems[0].message)
    if record.slot:
        return replace(
            agent, changed=len(agent_changes.own(site, record, hidden=False).uncommitted)
        )
    return agent
