"""Choosing what confines a launch."""

from agenthome.errors import RefusedError
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.config.settings import ANY_HOST
from agenthome.sessions.confinement import policy, sandbox
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.base import ConfinedBy


def for_launch(agent: Agent, *, is_headless: bool) -> ConfinedBy | None:
    """None if the runtime is to ask as it usually does. Only a person can then be at its window."""
    context, name = agent.context, agent.record.runtime
    adapter = registry.get(context, name).adapter
    if adapter is None or not registry.confines(context, name):
        return None
    trust.require(context, "sandbox")
    if agent.record.sandbox:
        return "agenthome"
    if policy.ONE_AGENTS_MACHINE.load(agent.store):
        return "host"
    if not (adapter.own_sandbox or is_headless):
        return None
    settings = context.settings.sandbox
    # No runtime's sandbox can open the whole network, with this machine's own ports and sockets.
    own = None if settings.network and ANY_HOST in settings.domains else adapter.own_sandbox
    programs = own.needs_on_linux if own else ()
    if not (own or settings.network):
        message = f"with `sandbox.network = false`, the sandbox would cut {name} off from its model"
        hint = "Take that setting out, or use Claude Code or Codex, which sandbox only commands."
        raise RefusedError("sandbox_unavailable", message, hint)
    why = sandbox.why_unavailable(programs)
    if why is None:
        return "runtime" if own else "agenthome"
    error = sandbox.unavailable(agent, why, programs)
    if is_headless:
        raise error
    agent.warn(f"it is not confined, and will ask before it acts, since {why}. {error.hint}")
    return None
