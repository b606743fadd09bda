// The one gate that every call of a tool, a toolset or a sub-agent passes: when the model makes it, and again whenever
// it starts in a later commit, unless it was cleared just before a hand-over. docs/effects.md lists the rules.
import type { ApprovalContext, ForInput, RunnableTool } from '../../agent/agent'
import { MAX_APPROVERS, planOf } from '../../agent/define-agent'
import { durationMs } from '../../agent/duration'
import type { ModelAnswer } from '../../agent/model/ports'
import { impliesApproval } from '../../agent/tools/options'
import { messageOf } from '../../errors'
import { askerOf, idsOf, mayApprove, tidyIds, type ApprovalRequest } from '../../protocol/calls/approvals'
import {
  applyVerdicts,
  plainObstacle,
  type Intent,
  type Plan,
  type Refused,
  type Verdict,
} from '../../protocol/calls/gate'
import { isNoLongerSafe } from '../../protocol/calls/ledger'
import { repeatOf } from '../../protocol/calls/repeats'
import { claimantOf } from '../../record/calls'
import type { ApprovalTerms, CallPlan, ModelCall } from '../../record/head'
import { rootIdOf } from '../../record/thread'
import { claimOnce, onceIdOf } from '../../threads/once-claims'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { shorten } from '../../words/shorten'
import { askPolicy } from '../hooks/before-tool'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { STOPPED, untilStopped } from '../run/stopping'
import type { ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { destinationsOf } from './approver-chats'
import { fitCall, parseCall, sharedMessages, type CallToApprove, type ParsedCall } from './call-input'
import { earlierCalls, isBesideAnother, isDoubted } from './other-calls'
import { toolsOf } from './turn-tools'

const CHECK_MS = 60_000
const DAY_SECONDS = 86_400
const MAX_SUMMARY = 500

/** A call that is stored has an `id`. */
type Candidate = CallPlan & { id?: string }

const refuse = (why: string): Verdict => ({ kind: 'refuse', ...plainObstacle(why) })

/** Judges the calls in a model's answer. Each becomes a refusal, or a plan for the ledger with its verdict. */
export async function planCalls(run: Run, { calls, cutOff }: Pick<ModelAnswer, 'calls' | 'cutOff'>): Promise<Intent[]> {
  const failed = (why: string): Refused => ({ refusal: forModel.notRunBecause(why) })
  // Arguments that were cut off may still parse, as `{}` does, so no call of such an answer runs.
  const parsed = cutOff
    ? calls.map(() => ({ refusal: forModel.CUT_OFF_CALL }))
    : await Promise.all(calls.map((call) => checked(run, () => parseCall(run, call), failed)))
  return Promise.all(
    calls.map(async ({ callId, toolName, input: sent }, index) => {
      const one = parsed[index] as Refused | ParsedCall
      const siblings = parsed.slice(0, index).flatMap((other) => ('plan' in other ? other.plan : []))
      const planned = 'refusal' in one ? one : await checked(run, () => admit(run, one, siblings), failed)
      return { callId, toolName, sent, ...planned }
    }),
  )
}

/** Only a new call can be a repeat. `siblings` are the calls before it in the same answer. */
async function admit(run: Run, parsed: ParsedCall, siblings: CallPlan[]): Promise<Refused | Plan> {
  const { source, toApprove } = parsed
  const plan = { ...parsed.plan }
  if (plan.replay !== 'readOnly') {
    const repeat = repeatOf(plan, toApprove.tool, { ...(await earlierCalls(run)), siblings })
    if (repeat.verdict === 'refuse') return { refusal: repeat.why, warnsOf: repeat.warnsOf }
    if (repeat.verdict === 'ask') plan.insisted = true
    if (plan.kind === 'tool') plan.key = repeat.key
  }
  return { plan, input: toApprove.input, source, verdict: await judge(run, plan, toApprove) }
}

async function verdictOn(run: Run, call: ModelCall): Promise<Verdict> {
  const fitted = await fitCall(run, call, await toolsOf(run), () => sharedMessages(run))
  return 'why' in fitted ? { kind: 'refuse', ...fitted } : judge(run, call, fitted)
}

/** Judges stored calls that are about to start. One commit stores the verdicts, and starts the calls that may run. */
export async function checkCalls(run: Run, calls: ModelCall[]): Promise<void> {
  const failed = (why: string): Verdict => ({ kind: 'refuse', why: why.charAt(0).toUpperCase() + why.slice(1) })
  const judging = calls.map(async (call) => [call.id, await checked(run, () => verdictOn(run, call), failed)] as const)
  const verdicts = await untilStopped(run, Promise.all(judging))
  await run.proceed((draft) => applyVerdicts(draft, verdicts === STOPPED ? [] : verdicts))
}

/**
 * Runs a check that calls users' code. An outage of storage is outwaited: calling it a failure would cost the model's
 * step, or use up an approval.
 */
async function checked<T>(run: Run, check: () => Promise<T>, failed: (why: string) => T): Promise<T> {
  const { clock } = run.services
  const checking = retry({ clock, otherwise: (error) => failed(forModel.checkFailed(messageOf(error))) }, check)
  const outcome = await within(clock, CHECK_MS, checking)
  return outcome === TIMED_OUT ? failed(forModel.CHECK_TOO_SLOW) : outcome
}

/** Applies the rules to one call, whether the model has just made it or it is stored. */
async function judge(run: Run, call: Candidate, toApprove: CallToApprove): Promise<Verdict> {
  const { replay } = planOf(toApprove.tool)
  if (call.kind === 'tool' && isNoLongerSafe(call, replay)) return refuse(forPeople.OBSTACLES.noLongerSafe)
  const ruling = await askPolicy(run, call, toApprove)
  if (typeof ruling === 'object') return refuse(ruling.deny.trim() || forPeople.OBSTACLES.notAllowed)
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
  // With no terms the call needs no approval. With empty ones, the asker must approve.
  const terms = own ?? (repeatsUnknown && consents.length === 0 ? {} : undefined)
  // A deputy's approval counts if the request had come to them, and this build names them for this input too.
  if (terms && call.approval?.deputies) terms.deputies = await peopleIn(toApprove, tool.approvalEscalation?.to)
  const given = consents.filter((consent) => !terms || mayApprove(terms, run.thread.head, call, consent))
  if (!terms || given.length >= (terms.needed ?? 1)) return { kind: 'run', given, replay }

  // A denial would say that it did not run, which nobody knows of a call that is being tried again.
  if (call.inDoubt) return refuse(forPeople.OBSTACLES.lacksApproval)
  return verdictToAsk(run, call, toApprove, { terms, given, repeatsUnknown })
}

async function onceOf(toolName: string, { onceKey }: RunnableTool, value: unknown): Promise<string | undefined> {
  if (!onceKey) return undefined
  const key: unknown = await onceKey(value)
  if (typeof key !== 'string' || key.trim() === '') throw new Error('Its "onceKey" must give a text that is not empty.')
  return onceIdOf(toolName, key)
}

/** Gives nothing once the call holds its `onceKey`, or if it has none. */
async function claim(run: Run, call: Candidate, { tool, value }: CallToApprove): Promise<Verdict | undefined> {
  if (call.kind === 'child') return undefined
  const { id: callId, toolName } = call
  // One that may have acted keeps the claim that it has, whatever a new build would make of it.
  const id = (call.once && call.inDoubt ? undefined : await onceOf(toolName, tool, value)) ?? call.once?.id
  if (id === undefined) return undefined
  // Each new key is stored before it is claimed, so one that keeps changing would never be claimed.
  if (call.once && !call.once.claimed && id !== call.once.id) return { kind: 'refuse', why: forModel.ONCE_KEY_UNSTEADY }
  if (callId === undefined || id !== call.once?.id) return { kind: 'claim', once: id }
  const holds =
    call.once.claimed ?? (await claimOnce(run.services.records.storage, { id, callId: claimantOf(callId, call.once) }))
  return holds ? undefined : refuse(forPeople.OBSTACLES.onceOnly)
}

async function optionFor<Value>({ value, context }: CallToApprove, option: ForInput<unknown, Value>): Promise<Value> {
  if (typeof option !== 'function') return option
  return (option as (input: unknown, context: ApprovalContext) => Value)(value, await context())
}

async function peopleIn(call: CallToApprove, option: RunnableTool['approvers']): Promise<string[] | undefined> {
  if (option === undefined) return undefined
  const approvers = tidyIds(await optionFor(call, option))
  if (approvers.length > MAX_APPROVERS) throw new Error(`A tool may name at most ${MAX_APPROVERS} approvers.`)
  return approvers
}

/** Gives undefined if the tool needs no approval for this call. */
export async function termsOf({ thread }: ThreadScope, call: CallToApprove): Promise<ApprovalTerms | undefined> {
  const { needsApproval = impliesApproval(call.tool), approvalThread, approvalsNeeded = 1, selfApproval } = call.tool
  // Only `false` waives it. A function that gives `undefined` has usually met a case that its author did not think of.
  if ((await optionFor(call, needsApproval)) === false) return undefined
  const terms: ApprovalTerms = { approvers: await peopleIn(call, call.tool.approvers) }
  if (approvalsNeeded !== 1) terms.needed = approvalsNeeded
  if (selfApproval === false) terms.selfApproval = false
  if (approvalThread !== undefined) {
    terms.thread = String((await optionFor(call, approvalThread)) ?? '').trim()
  } else if (!terms.approvers && (terms.needed !== undefined || selfApproval === false)) {
    // The asker is not enough, and nobody else is named: that leaves the others in this conversation.
    terms.thread = rootIdOf(thread)
  }
  return terms
}

/** Puts the request together, or refuses the call if too few of its approvers can be reached. */
async function verdictToAsk(
  run: Run,
  call: Candidate,
  toApprove: CallToApprove,
  { terms, given, repeatsUnknown }: Pick<ApprovalRequest, 'terms' | 'given' | 'repeatsUnknown'>,
): Promise<Verdict> {
  const { approvalSummary, approvalEscalation, approvalEditable, approvalTimeoutSeconds: seconds } = toApprove.tool
  const asker = idsOf(askerOf(run.thread.head, call))
  const destinations = await destinationsOf(run, terms, asker, given)
  if ('why' in destinations)
    return { kind: 'refuse', ...forPeople.cannotAsk(call.approval !== undefined, destinations.why) }
  const summary = shorten(String((await optionFor(toApprove, approvalSummary)) ?? '').trim(), MAX_SUMMARY) || undefined
  const afterMs = approvalEscalation ? durationMs(approvalEscalation.after, '"approvalEscalation.after"') : 0
  const timeoutMs = seconds === undefined ? afterMs + DAY_SECONDS * 1000 : seconds * 1000
  const deputies = await peopleIn(toApprove, approvalEscalation?.to)
  const to = deputies?.filter((id) => terms.selfApproval !== false || !asker.includes(id))
  const request: ApprovalRequest = { terms, given, repeatsUnknown, summary, timeoutMs, ...destinations }
  if (to?.length) request.escalation = { afterMs, to }
  if (approvalEditable?.length) request.editable = await (await import('../requests/edits')).editableOf(toApprove)
  return { kind: 'ask', request }
}
