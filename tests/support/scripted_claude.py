"""A `claude` that prints the real one's events, and does what its task's goal spells out."""

import json
import os

from helpers import need, script


def _result(**fields):
    base = {"type": "result", "is_error": False, "permission_denials": [], "total_cost_usd": 0.5}
    counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    return json.dumps(base | {"modelUsage": {"model": dict.fromkeys(counts, 10)}} | fields)


def _message(**fields):
    content = [{"type": "text", "text": "Working."}]
    return json.dumps(
        {"type": "assistant", "session_id": "s", "message": {"content": content}} | fields
    )


_DENIAL = {"tool_name": "Bash", "tool_input": {"command": "%s"}}
_LIMIT = '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}'

# The goal has a line `do: COMMANDS`. `auth status` runs the file `auth`, if there is one.
CLAUDE = rf"""
if [ "$1" = auth ]; then
    [ -e "$LOG/auth" ] && . "$LOG/auth"
    echo '{{"loggedIn":true,"authMethod":"claude.ai","email":"me@example.invalid"}}'; exit
fi
echo "$AGENTHOME_NAME" >> "$LOG/starts"; date +%s >> "$LOG/times"; env > "$LOG/env"
starts=$(grep -cx "$AGENTHOME_NAME" "$LOG/starts")
source=${{ANTHROPIC_API_KEY:+ANTHROPIC_API_KEY}}
turn() {{
    printf '{{"type":"system","subtype":"init","apiKeySource":"%s"}}\n' "${{source:-none}}"
    echo '{_message()}'
}}
result() {{ echo '{_result()}'; }}
failure() {{ echo '{_result(is_error=True, result="Refused.")}'; exit 1; }}
work() {{ {{ echo x >> "$1"; git add .; git commit -qm Work; agenthome task done; }} >&2; result; }}
denied() {{ printf '{_result(permission_denials=[_DENIAL])}\n' "$1"; }}
limit() {{
    reset=$(($(date +%s) + $1)); echo $reset > "$LOG/reset"
    printf '{_LIMIT}\n' $reset; failure
}}
expired() {{ echo '{_message(error="authentication_failed")}'; failure; }}
turn
eval "$(sed -n 's/^do: //p' "$AGENTHOME_HOME/TASK.md" | head -n 1)"
"""


def install(folder, monkeypatch):
    """Returns the folder in which it logs its starts, their times and its variables."""
    need("bwrap", "socat")
    (log := folder / "claude-log").mkdir()
    script(folder / "bin/claude", f"LOG='{log}'{CLAUDE}")
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    return log
