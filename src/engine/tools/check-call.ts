// Puts a stored call through the gate, by the build that is about to run it.
import type { ModelMessage } from 'ai'
import type { RunnableTool } from '../../agent/agent'
import type { CallSource } from '../../agent/tools/input'
import { recheckInput } from '../../agent/tools/recheck-input'
import { messageOf } from '../../errors'
import { applyVerdict, plainObstacle, type Obstacle, type Verdict } from '../../protocol/calls/gate'
import { callsToReport } from '../../record/calls'
import type { Call, Head, ModelCall } from '../../record/head'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { STOPPED, untilStopped } from '../run/stopping'
import { turnContext, type ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import type { CallToApprove } from './approval-request'
import { judge } from './gate'
import { sharedMessages } from './shared-view'
import { toolsOf, type TurnTools } from './turn-tools'

const CHECK_MS = 60_000

/**
 * Runs a check that calls users' code. An outage of storage is outwaited: calling it a failure would cost the model's
 * step, or use up an approval.
 */
export async function checked<T>(run: Run, check: () => Promise<T>, refuse: (why: string) => T): Promise<T> {
  const { clock } = run.services
  const checking = retry(
    { clock, otherwise: (error) => refuse(`checking the call failed: ${messageOf(error)}`) },
    check,
  )
  const outcome = await within(clock, CHECK_MS, checking)
  return outcome === TIMED_OUT ? refuse('checking the call took too long.') : outcome
}

/** The model's own id for the call, while it has one. */
export function toolCallIdOf(head: Head, { id }: Call): string {
  return callsToReport(head).find(({ executionId }) => executionId === id)?.callId ?? id
}

export function toolFor(tools: TurnTools, call: ModelCall): { tool: RunnableTool } | Obstacle {
  const found = tools.find(call.toolName)
  if (!('tool' in found)) return found.why ? { ...found, why: found.why } : plainObstacle('The tool no longer exists.')
  const isSame = call.kind === 'child' || call.toolsetTool === undefined || call.toolsetTool === found.tool.toolsetTool
  return isSame ? found : plainObstacle('Its name now means another tool.')
}

/** The call as this build's tool would take it, or why it cannot. */
export async function fitCall(
  scope: ThreadScope,
  call: ModelCall,
  tools: TurnTools,
  messages: () => Promise<ModelMessage[]>,
): Promise<CallToApprove | Obstacle> {
  const { thread } = scope
  const found = toolFor(tools, call)
  if ('why' in found) return found
  const { tool } = found
  const { unparsed, source: kept } = call
  const input = await thread.items.load(call.input)
  const source = kept && ((await thread.items.load(kept)) as CallSource)
  const parsed = await recheckInput(tool, { input, unparsed, source })
  if ('error' in parsed) {
    const misfit = (how: string): string => `The tool has changed, and its input no longer fits: ${how}.`
    return { why: misfit(parsed.error), forUser: misfit(parsed.forUser ?? parsed.error) }
  }
  const context: CallToApprove['context'] = async () => ({
    ...turnContext(scope, call.requestedBy),
    ...{ toolCallId: toolCallIdOf(thread.head, call), messages: await messages() },
  })
  return { tool, input, value: parsed.value, context }
}

async function verdictOn(run: Run, call: ModelCall): Promise<Verdict> {
  const fitted = await fitCall(run, call, await toolsOf(run), () => sharedMessages(run.thread))
  return 'why' in fitted ? { kind: 'refuse', ...fitted } : judge(run, call, fitted)
}

/** One commit stores the verdicts, and starts the calls that may run. */
export async function checkCalls(run: Run, calls: ModelCall[]): Promise<void> {
  const refuse = (why: string): Verdict => ({ kind: 'refuse', why: why.charAt(0).toUpperCase() + why.slice(1) })
  const judging = calls.map(async (call) => [call.id, await checked(run, () => verdictOn(run, call), refuse)] as const)
  const verdicts = await untilStopped(run, Promise.all(judging))
  await run.proceed((draft) => {
    if (verdicts !== STOPPED) for (const [id, verdict] of verdicts) applyVerdict(draft, id, verdict)
  })
}
