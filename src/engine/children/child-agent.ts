import type { Agent } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import { typesLacking } from '../../protocol/turns/turn-state'
import type { Head } from '../../record/head'

/** The agents from the app's down to this thread's own. Undefined if this build has removed one of them. */
function lineageOf(root: Agent, { parent }: Head): Agent[] | undefined {
  const lineage = [root]
  for (const name of parent?.path ?? []) {
    const { agents = {} } = lineage.at(-1) ?? root
    if (!Object.hasOwn(agents, name)) return undefined
    lineage.push(agents[name] as Agent)
  }
  return lineage
}

/** Stands in for a sub-agent that a deployment has removed, so that its thread ends and its parent is told. */
export function removedAgent(head: Head): Agent {
  const refuse = (): never => {
    throw new TurnkeepError('agent_removed', `Sub-agent "${head.parent?.path.join('/')}" no longer exists.`)
  }
  const type = { is: () => false, encode: refuse, decode: refuse }
  return { onMessage: refuse, types: Object.fromEntries(typesLacking(head, {}).map((name) => [name, type])) }
}

/** A child's agent. It has only what it names itself, but inherits the model, its window and the check of its words. */
export function childAgent(root: Agent, head: Head): Agent | undefined {
  const lineage = lineageOf(root, head)
  if (!lineage) return undefined
  const owner = lineage.findLastIndex(({ model }) => model)
  const { contextTokens } = lineage.slice(Math.max(owner, 0)).findLast((agent) => agent.contextTokens) ?? {}
  const own = lineage.at(-1)
  // Callers of the API see a child's answer as a tool's result, so it must not get past the parent's check.
  const inherited = lineage.findLast((agent) => agent.beforeReply)
  const beforeReply: Agent['beforeReply'] =
    inherited && inherited !== own
      ? (context) => inherited.beforeReply?.({ ...context, output: undefined, final: false })
      : own?.beforeReply
  return { ...own, model: lineage[owner]?.model, contextTokens, beforeReply }
}
