"""`Team`: the library's public methods. Each one delegates to the package that does the work."""

from agenthome.team.agents import AgentMethods
from agenthome.team.delivery import DeliveryMethods
from agenthome.team.hosts import HostMethods
from agenthome.team.runs import BacklogMethods
from agenthome.team.upkeep import ProjectMethods


class Team(AgentMethods, DeliveryMethods, BacklogMethods, HostMethods, ProjectMethods):
    """The agents of one repo. It keeps no state of its own, so threads can share it."""
