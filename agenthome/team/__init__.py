"""`Team`: the library's public methods.

Each one imports the module that does its work, so that a command loads only what it uses.
"""

from agenthome.team.agents import AgentMethods
from agenthome.team.delivery import DeliveryMethods
from agenthome.team.upkeep import ProjectMethods


class Team(AgentMethods, DeliveryMethods, ProjectMethods):
    """The agents of one repo. It keeps no state of its own, so threads can share it."""
