// The one gate that every call of a tool, a toolset or a sub-agent passes: when the model makes it, and again whenever
// it starts in a later commit. docs/effects.md lists the rules.
import type { ModelMessage } from 'ai'
import type { Agent, RunnableTool } from '../../agent/agent'
import { planOf } from '../../agent/define-agent'
import type { CallSource } from '../../agent/tools/input'
import { recheckInput } from '../../agent/tools/recheck-input'
import { messageOf } from '../../errors'
import { mayApprove } from '../../protocol/calls/approvals'
import { concerns, doubtsOfCalls } from '../../protocol/calls/doubts'
import { effectOf } from '../../protocol/calls/effects'
import { applyVerdicts, plainObstacle, type Obstacle, type Verdict } from '../../protocol/calls/gate'
import { isNoLongerSafe, isOfActiveTurn } from '../../protocol/calls/ledger'
import { callsIn, callsToReport, claimantOf } from '../../record/calls'
import type { Call, CallPlan, Doubt, Head, ModelCall } from '../../record/head'
import type { Thread } from '../../record/thread'
import { relativesOf } from '../../threads/finding/relatives'
import { claimOnce, onceIdOf } from '../../threads/once-claims'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { askPolicy } from '../hooks/before-tool'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { STOPPED, untilStopped } from '../run/stopping'
import { turnContext, type ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { deputiesOf, requestFor, termsOf, type CallToApprove } from './approval-request'
import { oncePerThread, sharedMessages } from './shared-view'
import { toolsOf, type TurnTools } from './turn-tools'

const CHECK_MS = 60_000

/** A call that is stored has an `id`. */
type Candidate = CallPlan & { id?: string }

const relativesOnce = oncePerThread((thread, { services }: Run) => relativesOf(services.records, thread))

/** Calls that are judged together share one look at the rest of the conversation. */
export const sharedRelatives = (run: Run): Promise<Thread[]> => relativesOnce(run.thread, run)

export async function onceOf(toolName: string, { onceKey }: RunnableTool, value: unknown): Promise<string | undefined> {
  if (!onceKey) return undefined
  const key: unknown = await onceKey(value)
  if (typeof key !== 'string' || key.trim() === '') throw new Error('Its "onceKey" must give a text that is not empty.')
  return onceIdOf(toolName, key)
}

async function doubtsFor(run: Run): Promise<Doubt[]> {
  const { head } = run.thread
  const now = run.services.clock.now()
  // A call that was tried again and has ended well is about to be reported, together with the one that is judged.
  const open = head.ledger.open.filter((call) => !isOfActiveTurn(head, call) || effectOf(call) === 'unknown')
  const heads = [{ ...head, ledger: { ...head.ledger, open } }, ...(await sharedRelatives(run)).map(({ head }) => head)]
  return [...(head.ledger.doubts ?? []), ...heads.flatMap((one) => doubtsOfCalls(one, now))]
}

async function isDoubted(run: Run, call: Candidate): Promise<boolean> {
  const { toolName, kind } = call
  const goesOn = call.inDoubt ?? (kind === 'child' && call.attempts > 0)
  if (call.replay === 'readOnly' || goesOn) return false
  // A sub-agent takes the doubts with it, and its own calls are asked about. A handler's steps cannot be.
  const asksItself = kind === 'child' && !(run.services.agent.agents?.[toolName] as Agent | undefined)?.onMessage
  const doubts = (await doubtsFor(run)).filter(({ tool }) => tool !== undefined || !asksItself)
  return doubts.some((doubt) => concerns(doubt, toolName, kind === 'tool' ? call.once?.id : undefined))
}

/** A sub-agent that outlasts its parent's wait runs beside the next, whose `needsApproval` cannot yet see its effect. */
async function isBesideAnother(run: Run, { kind, toolName, approval, serial, attempts }: Candidate): Promise<boolean> {
  if (!serial || kind === 'child' || attempts > 0 || approval) return false
  const others = (await sharedRelatives(run)).flatMap(({ head }) => callsIn(head, 'inFlight'))
  return others.some((other) => other.toolName === toolName)
}

/** Gives nothing once the call holds its `onceKey`, or if it has none. */
async function claim(run: Run, call: Candidate, { tool, value }: CallToApprove): Promise<Verdict | undefined> {
  if (call.kind === 'child') return undefined
  const { id: callId, toolName } = call
  // One that may have acted keeps the claim that it has, whatever a new build would make of it.
  const id = (call.once && call.inDoubt ? undefined : await onceOf(toolName, tool, value)) ?? call.once?.id
  if (id === undefined) return undefined
  // Each new key is stored before it is claimed, so one that keeps changing would never be claimed.
  if (callId && call.once && !call.once.claimed && id !== call.once.id)
    return { kind: 'refuse', why: forModel.ONCE_KEY_UNSTEADY }
  if (callId === undefined || id !== call.once?.id) return { kind: 'claim', once: id }
  const holds =
    call.once.claimed ?? (await claimOnce(run.services.records.storage, { id, callId: claimantOf(callId, call.once) }))
  return holds ? undefined : { kind: 'refuse', ...plainObstacle(forPeople.OBSTACLES.onceOnly) }
}

/** Applies the rules to one call, whether the model has just made it or it is stored. */
export async function judge(run: Run, call: Candidate, toApprove: CallToApprove): Promise<Verdict> {
  const { replay } = planOf(toApprove.tool)
  if (call.kind === 'tool' && isNoLongerSafe(call, replay))
    return { kind: 'refuse', ...plainObstacle(forPeople.OBSTACLES.noLongerSafe) }
  const ruling = await askPolicy(run, call, toApprove)
  if (typeof ruling === 'object')
    return { kind: 'refuse', ...plainObstacle(ruling.deny.trim() || forPeople.OBSTACLES.notAllowed) }
  const unclaimed = await claim(run, call, toApprove)
  if (unclaimed) return unclaimed

  const consents = call.approval?.given ?? []
  const mustAsk = ruling === 'ask' || (await isBesideAnother(run, call))
  const tool = mustAsk ? { ...toApprove.tool, needsApproval: true } : toApprove.tool
  const [own, doubted] = await Promise.all([
    termsOf(run, { ...toApprove, tool }),
    consents.length === 0 && isDoubted(run, call),
  ])
  const repeatsUnknown = doubted || (call.approval?.repeatsUnknown ?? call.insisted ?? false)
  const terms = own ?? (repeatsUnknown && consents.length === 0 ? {} : undefined)
  // A deputy's approval counts if the request had come to them, and this build names them for this input too.
  if (terms && call.approval?.deputies) terms.deputies = await deputiesOf(toApprove)
  const given = consents.filter((consent) => !terms || mayApprove(terms, run.thread.head, call, consent))
  if (!terms || given.length >= (terms.needed ?? 1)) return { kind: 'run', given, replay }

  // A denial would say that it did not run, which nobody knows of a call that is being tried again.
  if (call.inDoubt) return { kind: 'refuse', ...plainObstacle(forPeople.OBSTACLES.lacksApproval) }
  const request = await requestFor(run, toApprove, { terms, given, asker: call.requestedBy, repeatsUnknown })
  if (!('unreachable' in request)) return { kind: 'ask', request }
  return { kind: 'refuse', ...forPeople.cannotAsk(call.approval !== undefined, request.unreachable) }
}

/**
 * Runs a check that calls users' code. An outage of storage is outwaited: calling it a failure would cost the model's
 * step, or use up an approval.
 */
export async function checked<T>(run: Run, check: () => Promise<T>, refuse: (why: string) => T): Promise<T> {
  const { clock } = run.services
  const checking = retry({ clock, otherwise: (error) => refuse(forModel.checkFailed(messageOf(error))) }, check)
  const outcome = await within(clock, CHECK_MS, checking)
  return outcome === TIMED_OUT ? refuse(forModel.CHECK_TOO_SLOW) : outcome
}

/** The model's own id for the call, while it has one. */
export function toolCallIdOf(head: Head, { id }: Call): string {
  return callsToReport(head).find(({ executionId }) => executionId === id)?.callId ?? id
}

export function toolFor(tools: TurnTools, call: ModelCall): { tool: RunnableTool } | Obstacle {
  const found = tools.find(call.toolName)
  if (!('tool' in found))
    return found.why ? { ...found, why: found.why } : plainObstacle(forPeople.OBSTACLES.toolRemoved)
  const isSame = call.kind === 'child' || call.toolsetTool === undefined || call.toolsetTool === found.tool.toolsetTool
  return isSame ? found : plainObstacle(forPeople.OBSTACLES.toolReplaced)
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
    return {
      why: forPeople.inputMisfits(parsed.error),
      forUser: forPeople.inputMisfits(parsed.forUser ?? parsed.error),
    }
  }
  const context: CallToApprove['context'] = async () => ({
    ...turnContext(scope, call.requestedBy),
    ...{ toolCallId: toolCallIdOf(thread.head, call), messages: await messages() },
  })
  return { tool, input, args: source?.args ?? input, value: parsed.value, context }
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
  await run.proceed((draft) => applyVerdicts(draft, verdicts === STOPPED ? [] : verdicts))
}
