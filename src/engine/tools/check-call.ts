// The one place where a stored call is checked just before it starts, by the build that is about to run it.
import type { ModelMessage } from 'ai'
import type { RunnableTool } from '../../agent/agent'
import { parseInput, type CallSource } from '../../agent/tools/input'
import { recheckInput } from '../../agent/tools/recheck-input'
import { consentsOf, mayApprove } from '../../protocol/calls/approval-terms'
import type { ApprovalRequest } from '../../protocol/calls/approvals'
import { mayHaveRunBefore } from '../../protocol/calls/ledger'
import type { Execution } from '../../record/head'
import type { User } from '../../record/views'
import { turnContext, type Place } from '../turn-context'
import { requestFor, termsOf, type CallToApprove } from './approval-request'
import type { TurnTools } from './turn-tools'

export interface Surroundings {
  tools: TurnTools
  toolCallId: string
  messages(): Promise<ModelMessage[]>
}

export interface ClearedCall {
  tool: RunnableTool
  input: unknown
  value: unknown
  approvedBy: User[]
}

const MOMENT_MS = 10_000

/** One that was planned a moment ago has been checked then, unless a deployment may have come in between. */
function hasWaited({ thread, services }: Place, { approval, turn, createdAt, run }: Execution): boolean {
  const isFresh = createdAt >= Math.max(services.startedAt, services.clock.now() - MOMENT_MS)
  return approval !== undefined || turn !== thread.head.active?.turn || run.attempts > 1 || !isFresh
}

/** The call as this build's tool would take it, or why it cannot. */
export async function fitCall(
  place: Place,
  execution: Execution,
  { tools, toolCallId, messages }: Surroundings,
): Promise<(CallToApprove & { tool: RunnableTool }) | { why: string }> {
  const { thread, services } = place
  const { unparsed, source: kept, toolsetTool } = execution.run
  const found = tools.find(execution.toolName)
  if (!('tool' in found)) return { why: found.why ?? 'The tool no longer exists.' }
  const { tool } = found
  if (toolsetTool !== undefined && toolsetTool !== tool.toolsetTool) return { why: 'Its name now means another tool.' }

  const input = await thread.items.load(execution.input)
  const source = kept && ((await thread.items.load(kept)) as CallSource)
  const parsed = hasWaited(place, execution)
    ? await recheckInput(tool, { input, unparsed, source }, services.clock.now() - execution.createdAt)
    : await (unparsed ? parseInput(tool, input) : { value: input })
  if ('error' in parsed) return { why: `The tool has changed, and its input no longer fits: ${parsed.error}.` }
  const context: CallToApprove['context'] = async () => ({
    ...turnContext(place, execution.requestedBy),
    ...{ toolCallId, messages: await messages() },
  })
  return { tool, input, value: parsed.value, context }
}

export async function checkCall(
  place: Place,
  execution: Execution,
  surroundings: Surroundings,
): Promise<ClearedCall | { why: string } | { askAgain: ApprovalRequest }> {
  const call = await fitCall(place, execution, surroundings)
  if ('why' in call) return call
  const terms = hasWaited(place, execution) ? await termsOf(place, call) : undefined
  const given = consentsOf(execution.approval).filter(
    (consent) => !terms || mayApprove(terms, place.thread.head, execution, consent),
  )
  if (!terms || given.length >= (terms.needed ?? 1))
    return { ...call, approvedBy: given.map(({ user }) => ({ ...user })) }

  // A denial would say that it did not run, which nobody knows of a call that is being tried again.
  if (mayHaveRunBefore(execution)) return { why: 'It now needs an approval that it does not have.' }
  const repeatsUnknown = execution.approval?.repeatsUnknown ?? false
  const request = await requestFor(place, call, { terms, given, asker: execution.requestedBy, repeatsUnknown })
  return 'unreachable' in request
    ? { why: `Its approvers have changed, and ${request.unreachable}` }
    : { askAgain: request }
}
