import type { Agent } from '../../agent/agent'
import { strictestOf } from '../../agent/policy'
import { TurnkeepError } from '../../errors'
import { typesLacking } from '../../protocol/turns/turn-state'
import type { Head } from '../../record/head'
import { asText, repliesOf } from '../replies/given-replies'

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

/** The words are for the parent's model, so a card that the hook makes of them is not sent to the user. */
const passedOn =
  (owner: Agent): Agent['beforeReply'] =>
  async (context) => {
    const passed = await owner.beforeReply?.({ ...context, output: undefined, final: false })
    return asText(repliesOf(passed ?? context.text))
  }

/** The option of the last of these agents that sets it. */
const nearest = <Option extends keyof Agent>(agents: Agent[], option: Option): Agent[Option] | undefined =>
  agents.findLast((agent) => agent[option])?.[option]

/** A child's agent. It has only what it names itself, but inherits the model, its window, the zone and the checks. */
export function childAgent(root: Agent, head: Head): Agent | undefined {
  const lineage = lineageOf(root, head)
  if (!lineage) return undefined
  const own = lineage.at(-1)
  // One that names a model of its own may have done so to keep its data from the others.
  const owner = lineage.findLastIndex(({ model }) => model)
  const sameModel = lineage.slice(Math.max(owner, 0))
  // Callers of the API see a child's answer as a tool's result, so it must not get past the parent's check.
  const checker = lineage.findLast((agent) => agent.beforeReply)
  return {
    ...own,
    model: lineage[owner]?.model,
    fallbackModels: nearest(sameModel, 'fallbackModels'),
    contextTokens: nearest(sameModel, 'contextTokens'),
    timeZone: nearest(lineage, 'timeZone'),
    beforeReply: checker && checker !== own ? passedOn(checker) : own?.beforeReply,
    beforeTool: strictestOf(lineage),
    // Only the app's own agent has the memory, since only it can show the person what it saves.
    memory: false,
  }
}
