// agenthome's extension for pi. Each launch copies it to the home, with `agent` defined above.
import { spawnSync } from "node:child_process"

const callHook = (kind, call) =>
  spawnSync(agent.hook, [kind], { input: JSON.stringify(call), encoding: "utf8" })

export default function (pi) {
  const events = {
    session_start: "SessionStart",
    agent_start: "UserPromptSubmit",
    agent_settled: "Stop",
  }
  for (const [event, hook_event_name] of Object.entries(events)) {
    pi.on(event, async (_, context) => {
      callHook("report", { hook_event_name, session_id: context.sessionManager.getSessionId() })
    })
  }

  pi.on("tool_call", async ({ toolName, input }, { cwd }) => {
    if (toolName === "bash") callHook("checkpoint", {})
    if (!["write", "edit"].includes(toolName)) return
    const { status, stderr } = callHook("write", { cwd, tool_input: input })
    if (status !== 0) return { block: true, reason: stderr || "agenthome could not check this write" }
  })
}
