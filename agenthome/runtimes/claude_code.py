"""Claude Code."""

from agenthome.runtimes.definition import Runtime

RUNTIME = Runtime(
    ("claude",),
    env=("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
    state=("~/.claude/", "~/.claude.json", "$CLAUDE_CONFIG_DIR/"),
)
