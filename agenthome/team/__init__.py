"""`Team`: the library's public methods.

Each one imports the module that does its work, so that a command loads only what it uses.
"""

from agenthome.team.agents import AgentMethods
from agenthome.team.backlog import BacklogMethods
from agenthome.team.checkpoints import CheckpointMethods
from agenthome.team.delivery import DeliveryMethods
from agenthome.team.retiring import RetiringMethods
from agenthome.team.running import RunningMethods
from agenthome.team.tasks import TaskMethods
from agenthome.team.upkeep import ProjectMethods


class Team(
    AgentMethods,
    RunningMethods,
    RetiringMethods,
    CheckpointMethods,
    TaskMethods,
    BacklogMethods,
    DeliveryMethods,
    ProjectMethods,
):
    """The agents of one repo. It keeps no state of its own, so threads can share it."""
