// What `beforeTool` says of a call. The gate asks, and applies the answer.
import type { ApprovalContext, RunnableTool, ToolRuling } from '../../agent/agent'
import { rulingOf } from '../../agent/policy'
import { noteOrigins, originsFor } from '../../protocol/turns/origins'
import type { CallPlan } from '../../record/head'
import { originsOf, withOrigins } from '../../record/origins'
import type { Origin } from '../../record/views'
import type { Run } from '../run/run'

export async function askPolicy(
  run: Run,
  call: CallPlan,
  { tool, input, context }: { tool: RunnableTool; input: unknown; context(): Promise<ApprovalContext> },
): Promise<ToolRuling | undefined> {
  const { agent } = run.services
  // A sub-agent that has begun is only waited for again. Its own calls are judged in its thread.
  if (!agent.beforeTool || (call.kind === 'child' && call.attempts > 0)) return undefined
  const given = await rulingOf(agent, {
    ...(await context()),
    toolName: call.toolName,
    input: structuredClone(input),
    readOnly: tool.readOnly === true,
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
