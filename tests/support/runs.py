"""What has come of a run with scripted workers."""


def states(team):
    return {task.id: (task.state, task.attempts) for task in team.tasks()}


def starts(log):
    return (log / "starts").read_text().split() if (log / "starts").exists() else []
