"""Codex."""

from agenthome.sessions.runtimes.base import Adapter, OwnSandbox, Runtime
from agenthome.sessions.runtimes.codex import account
from agenthome.sessions.runtimes.codex.configure import configure
from agenthome.sessions.runtimes.codex.events import read_event
from agenthome.sessions.runtimes.codex.observe import observe
from agenthome.sessions.runtimes.codex.transcripts import TRANSCRIPTS

RUNTIME = Runtime(
    ("codex",),
    env=("OPENAI_*", "CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
    account_env=account.variables,
    state=("~/.codex/", "$CODEX_HOME/"),
    adapter=Adapter(
        configure,
        read_event,
        "\u203a",
        observe,
        own_sandbox=OwnSandbox((), ("sandbox", "-c", 'default_permissions=":read-only"', "--")),
        usage_is_running_total=True,
        transcripts=TRANSCRIPTS,
        # It starts several sandboxes at once to read its instructions. If the user's profile denies
        # a path that is missing, one can remove the placeholder that another is about to mount on.
        start_race=("bwrap: Can't ", "in mount table"),
        find_account=account.find,
        sign_in="codex login",
    ),
)
