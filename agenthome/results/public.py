"""Every result type, for `agenthome` to export. Our own code imports only those that it needs."""
# ruff: noqa: F403, F405

from agenthome.results.agents import *
from agenthome.results.backlog import *
from agenthome.results.blueprints import *
from agenthome.results.checkpoints import *
from agenthome.results.diff import *
from agenthome.results.hosts import *
from agenthome.results.imports import *
from agenthome.results.landing import *
from agenthome.results.lease import *
from agenthome.results.overview import *
from agenthome.results.progress import *
from agenthome.results.project import *
from agenthome.results.pull_request import *
from agenthome.results.remotes import *
from agenthome.results.tasks import *

Agent = AgentSummary
Task = ListedTask
