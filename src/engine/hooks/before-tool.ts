// What `beforeTool` says of a call. The gate asks, and applies the answer.
import { z } from 'zod'
import type { Agent, BeforeToolContext, ToolRuling } from '../../agent/agent'
import { noteOrigins, originsFor } from '../../protocol/turns/origins'
import type { CallPlan } from '../../record/head'
import { originsOf, withOrigins } from '../../record/origins'
import type { Origin } from '../../record/shapes/origin'
import type { Run } from '../run/run'
import type { CallToApprove } from '../tools/approval-request'

/** It is strict, because `false` or `'deny'` would let through what it was meant to stop. */
const ruling = z.union([z.literal('ask'), z.strictObject({ deny: z.string() })]).nullish()

/** A sub-agent's policy needs its parent's origins, so all agents of an app keep them if one needs them. */
export function needsOrigins({ beforeTool, memory, agents = {} }: Agent): boolean {
  return beforeTool !== undefined || memory === true || (Object.values(agents) as Agent[]).some(needsOrigins)
}

async function rulingOf(agent: Agent, context: BeforeToolContext): Promise<ToolRuling | undefined> {
  const { data, error } = ruling.safeParse(await agent.beforeTool?.(context))
  if (error) throw new Error(`"beforeTool" must give nothing, 'ask' or { deny: 'the reason' }.`)
  return data ?? undefined
}

/** Makes one policy of those of a sub-agent and the agents above it. The strictest answer counts. */
export function strictestOf(agents: Agent[]): Agent['beforeTool'] {
  if (!agents.some((agent) => agent.beforeTool)) return undefined
  return async (context) => {
    const rulings = await Promise.all(agents.map((agent) => rulingOf(agent, context)))
    return rulings.find((one) => typeof one === 'object') ?? rulings.find((one) => one === 'ask')
  }
}

export async function askPolicy(run: Run, call: CallPlan, toApprove: CallToApprove): Promise<ToolRuling | undefined> {
  const { agent } = run.services
  // A sub-agent that has begun is only waited for again. Its own calls are judged in its thread.
  if (!agent.beforeTool || (call.kind === 'child' && call.attempts > 0)) return undefined
  const given = await rulingOf(agent, {
    ...(await toApprove.context()),
    toolName: call.toolName,
    input: structuredClone(toApprove.input),
    readOnly: toApprove.tool.readOnly === true,
    origins: originsFor(run.thread.head, call.requestedBy),
  })
  // A call that began unasked is not asked about when it is tried again: text that came later did not cause it.
  return given === 'ask' && call.attempts > 0 && !call.approval ? undefined : given
}

/** Stores the origins of text that is in a prompt or an answer alone. It writes only if one of them is new. */
export async function keepOrigins(run: Run, origins: Origin[]): Promise<void> {
  if (!run.services.keepsOrigins) return
  const known = originsOf(run.thread.head)
  if (withOrigins(known, origins).length > known.length) await run.save((draft) => noteOrigins(draft, origins))
}
