"""Claude Code."""

from agenthome.sessions.runtimes.base import Adapter, OwnSandbox, Runtime
from agenthome.sessions.runtimes.claude_code import account
from agenthome.sessions.runtimes.claude_code.configure import configure
from agenthome.sessions.runtimes.claude_code.events import read_event
from agenthome.sessions.runtimes.claude_code.observe import observe
from agenthome.sessions.runtimes.claude_code.transcripts import TRANSCRIPTS

RUNTIME = Runtime(
    ("claude",),
    env=(
        *("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH"),
    ),
    account_env=account.variables,
    state=("~/.claude/", "~/.claude.json", "$CLAUDE_CONFIG_DIR/"),
    private_state=("~/.claude/sessions/", "$CLAUDE_CONFIG_DIR/sessions/"),
    adapter=Adapter(
        configure,
        read_event,
        "\u276f",
        observe,
        own_sandbox=OwnSandbox(("socat",)),
        usage_is_running_total=True,
        transcripts=TRANSCRIPTS,
        reports_cost=True,
        find_account=account.find,
        sign_in="claude auth login",
        is_subscription=account.is_subscription,
    ),
)
