from agenthome.hosts.far_side import snapshot
from agenthome.hosts.link import protocol
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.task import Task, TaskSpec


def test_a_request_that_was_overtaken_does_not_bring_back_an_older_task(repo, ana):
    agent = Context(locate.locate(repo)).agent("ana")
    older, newer, newest = ((Task(name, TaskSpec("Work"), order=1),) for name in "abc")

    def send(tasks, seen, is_locked=False):
        watched = protocol.Watched(agent.name, agent.id, tasks=tasks, tasks_seen=seen)
        snapshot.load_agent(agent.context, watched, is_locked=is_locked)
        return tuple(task_store.tasks_of(agent))

    assert send(older, None) == older
    assert send(newer, None, is_locked=True) == newer
    assert send(older, None) == newer
    assert send(newest, protocol.digest(newer)) == newest
