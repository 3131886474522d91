// agenthome's plugin for opencode. Each launch copies it to the home, with `agent` defined above.
import { spawnSync } from "node:child_process"

const callHook = (kind, call) =>
  spawnSync(agent.hook, [kind], { input: JSON.stringify(call), encoding: "utf8" })

const matches = (pattern, name) =>
  new RegExp(`^${pattern.replace(/[^\w*?]/g, "\\$&").replace(/\?/g, ".").replace(/\*/g, ".*")}$`).test(name)

const hasDeny = (rules) => rules === "deny" || Object.values(rules ?? {}).includes("deny")

// The last rule that matches wins. So ours go just after the catch-all, where they change the
// default but lose to every specific rule of the user or the project.
function addRules(permissions, tool, ours) {
  const given = permissions[tool] ?? {}
  const { "*": catchAll, ...specific } = typeof given === "string" ? { "*": given } : given
  // A key such as "*" or "b*" also has rules for this tool, which ours would come after.
  const covers = (key) => key !== tool && matches(key, tool) && !(key === "*" && catchAll)
  const wider = Object.keys(permissions).filter(covers).map((key) => permissions[key])
  if ([catchAll, ...wider].some(hasDeny)) return
  const added = Object.fromEntries(ours.filter(([pattern]) => !(pattern in specific)))
  permissions[tool] = { ...(catchAll && { "*": catchAll }), ...added, ...specific }
}

export const Agenthome = async ({ directory }) => {
  const subagents = new Set()
  const busy = new Set()
  const report = (hook_event_name, session_id, more) =>
    callHook("report", { hook_event_name, session_id, ...more })
  let failure

  report("SessionStart")
  return {
    config: async (config) => {
      config.instructions = [...(config.instructions ?? []), `${agent.home}/AGENTS.md`]
      const paths = [...(config.skills?.paths ?? []), `${agent.home}/.agents/skills`]
      config.skills = { ...config.skills, paths }
      const permissions = (config.permission ??= {})
      addRules(permissions, "external_directory", agent.folders.map((pattern) => [pattern, "allow"]))
      // Only where edits would ask: an allow rule would also let opencode's plan mode edit.
      if ((permissions.edit?.["*"] ?? permissions.edit ?? permissions["*"]) === "ask") {
        addRules(permissions, "edit", [["*", "allow"]])
      }
      addRules(permissions, "bash", [
        ...agent.allow.map((pattern) => [pattern, "allow"]),
        ...agent.ask.map((pattern) => [pattern, "ask"]),
      ])
    },

    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool === "bash") callHook("checkpoint", {})
      if (!["write", "edit", "apply_patch"].includes(tool)) return
      const { status, stderr } = callHook("write", { cwd: directory, tool_input: args })
      if (status !== 0) throw new Error(stderr || "agenthome could not check this write")
    },

    event: async ({ event: { type, properties } }) => {
      const session = properties?.sessionID
      if (type === "session.created" && properties.info.parentID) {
        subagents.add(session)
      } else if (type === "message.part.updated" && properties.part.type === "step-finish") {
        // A headless run prints only its own session's steps, and each step says what it used.
        const { part } = properties
        if (agent.headless && subagents.has(part.sessionID)) {
          process.stdout.write(`${JSON.stringify({ type: "step_finish", part })}\n`)
        }
      } else if (type === "permission.asked" || type === "question.asked") {
        const tool_name = properties.permission ?? "a question"
        report("PermissionRequest", undefined, { tool_name, tool_input: properties.metadata })
      } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        report("PostToolUse")
      } else if (type === "session.error" && !subagents.has(session)) {
        const { name, data } = properties.error ?? {}
        failure = name === "MessageAbortedError" ? undefined : (data?.message ?? name)
      } else if (type === "session.status" && !subagents.has(session)) {
        if (properties.status.type === "idle") {
          busy.delete(session)
          report(failure ? "StopFailure" : "Stop", session, { error: failure })
        } else if (!busy.has(session)) {
          busy.add(session)
          failure = undefined
          report("UserPromptSubmit", session)
        }
      }
    },
  }
}
