// The model's calls are stored before anything runs, and each starts only once it has passed the gate
// (engine/tools/gate.ts). That happens in the commit that starts it, or just before a hand-over: see advance.ts.
import { addCall, callsToReport, hasStatus, MAX_UNSETTLED, openCall, revisionOf, roomLeft } from '../../record/calls'
import {
  type Call,
  type CallPlan,
  type CallToReport,
  type Consent,
  type Head,
  type Reply,
  type RunPlan,
  type Source,
  type StoredMessage,
} from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { shorten } from '../../words/shorten'
import { activeTurn, type TurnDraft } from '../draft'
import { move } from '../moves'
import { addCard, tellOfProblem } from '../turns/cards'
import { keepSources, recordStep, type ModelStep } from '../turns/model-steps'
import { addPersonalMessage, addTurnMessage } from '../turns/prompt'
import { requestApproval, type ApprovalRequest } from './approvals'
import { freeOnceKey, isInDoubt, isOfActiveTurn, keepMoreCareful, moveCall } from './ledger'

const CALLS_AT_ONCE = 16
const MAX_CALLS_A_STEP = 100
const MAX_SHOWN_INPUT = 2000

/** What keeps a call from running. */
export interface Obstacle {
  /** The model and the operator get this. It may give the model orders, or quote an error. */
  why: string
  /** A person who waits for the call gets this. Without it they get a reference. */
  forUser?: string
}

/** Makes an obstacle of a reason that suits a person as well as the model. */
export const plainObstacle = (why: string): Obstacle => ({ why, forUser: why })

export type Verdict =
  /** `given` are the approvals that count under this build's terms, and `replay` is what its tool allows. */
  | { kind: 'run'; given: Consent[]; replay: RunPlan['replay'] }
  | { kind: 'ask'; request: ApprovalRequest }
  | ({ kind: 'refuse' } & Obstacle)
  /** A `onceKey` is stored before it is claimed, so that there is always a call that will free the claim. */
  | { kind: 'claim'; once: string }

/** The pending calls that start next. The rest wait until these have ended, so that a crash leaves no doubt about them. */
export function nextCalls(head: Head): Call<'pending', 'tool' | 'child'>[] {
  const pending = callsToReport(head)
    .map(({ executionId }) => openCall(head, executionId))
    .filter((call) => hasStatus(call, 'pending'))
    .filter((call) => call.kind !== 'step')
  const firstSerial = pending.find(({ serial }) => serial)
  return pending.filter((call) => !call.serial || call === firstSerial).slice(0, CALLS_AT_ONCE)
}

/** Turnkeep tells the user itself, since someone is waiting for the call and a model may not pass the reason on. */
function tellUser(draft: TurnDraft, call: Call, news: (name: string) => string): void {
  if (isOfActiveTurn(draft.head, call))
    tellOfProblem(draft, 'call_not_honoured', news(call.displayName ?? call.toolName))
}

/** `wasInDoubt` is true if an earlier attempt may have had its effect. */
export function refuseCall(draft: TurnDraft, call: Call, { why, forUser }: Obstacle, wasInDoubt: boolean): void {
  const reference = turnReference(draft.id, call.turn)
  const isAwaited = call.approval ?? call.turn !== draft.head.active?.turn
  if (isAwaited) tellUser(draft, call, (name) => forPeople.callRefused(name, wasInDoubt, reference, forUser))
  moveCall(draft, call, wasInDoubt ? 'lose' : 'fail', { error: forModel.callRefused(wasInDoubt, why) })
}

function allowToRun(draft: TurnDraft, call: Call, given: Consent[]): void {
  const { id, approval } = call
  const counts = ({ user }: Consent): boolean => given.some((other) => other.user.id === user.id)
  if (approval) approval.given = (approval.given ?? []).map((one) => ({ ...one, lapsed: !counts(one) || undefined }))
  ;(draft.cleared ??= []).push(id)
}

async function applyVerdict(draft: TurnDraft, id: string, verdict: Verdict): Promise<void> {
  const call = openCall(draft.head, id)
  // An outcome, or a stop, may have come while it was judged.
  if (!hasStatus(call, 'pending') || activeTurn(draft).input.stop) return
  if (call.kind === 'tool' && call.once && verdict.kind !== 'refuse') call.once.claimed = true
  switch (verdict.kind) {
    case 'run':
      if (call.kind === 'tool') keepMoreCareful(call, verdict.replay)
      return allowToRun(draft, call, verdict.given)
    case 'refuse':
      return refuseCall(draft, call, verdict, isInDoubt(call))
    case 'ask':
      // The asker is told of an edit when the call is reported.
      if (call.approval && !call.edits?.some(({ told }) => !told)) tellUser(draft, call, forPeople.approvalAskedAgain)
      return requestApproval(draft, call, verdict.request)
    case 'claim':
      freeOnceKey(draft, call)
      if (call.kind === 'tool') call.once = { id: verdict.once, revision: revisionOf(call) || undefined }
  }
}

export async function applyVerdicts(draft: TurnDraft, verdicts: (readonly [id: string, Verdict])[]): Promise<void> {
  for (const [id, verdict] of verdicts) await applyVerdict(draft, id, verdict)
}

/** A call of the model's that is to be stored, with the gate's verdict on it. */
export interface Plan {
  plan: CallPlan
  input: unknown
  /** Becomes the plan's `source`. */
  source: object
  verdict: Verdict
}

/** `warnsOf` is the earlier call that the refusal tells the model not to repeat. */
export interface Refused {
  refusal: string
  warnsOf?: string
}

/** `sent` is the input as the model wrote it. It is a text if it was not JSON. */
export type Intent = Pick<CallToReport, 'callId' | 'toolName'> & { sent: unknown } & (Refused | Plan)

interface Calls {
  intents: Intent[]
  message?: StoredMessage
  /** The message as the history is to keep it, if that differs. */
  forHistory?: StoredMessage
  text: string
  cards: Reply[]
  sources: Source[]
}

/** Records a step in which the model called tools. If the turn has been stopped meanwhile, only its tokens count. */
export async function recordCalls(draft: TurnDraft, step: ModelStep, calls: Calls): Promise<void> {
  const { intents, message, forHistory, text, cards, sources } = calls
  const active = activeTurn(draft)
  recordStep(draft, step)
  if (active.input.stop) return
  if (message && forHistory) addPersonalMessage(draft, active, forHistory, message)
  else if (message) addTurnMessage(draft, active, message)
  for (const card of cards) addCard(draft, card)
  keepSources(draft, sources)
  if (text !== '') addEvent(draft, active.turn, { type: 'text', text })
  await recordIntents(draft, intents)
}

/** Refuses a call for which the step or the ledger has no room. */
function withinLimits(head: Head, intent: Intent, index: number): Intent {
  if (index >= MAX_CALLS_A_STEP) return { ...intent, refusal: forModel.tooManyCalls(MAX_CALLS_A_STEP) }
  if ('refusal' in intent || roomLeft(head) > 0) return intent
  return { ...intent, refusal: forModel.ledgerFull(MAX_UNSETTLED) }
}

async function recordIntents(draft: TurnDraft, intents: Intent[]): Promise<void> {
  const active = activeTurn(draft)
  const calls: CallToReport[] = []
  move(active, 'call', { calls, patches: [] })

  for (const [index, asked] of intents.entries()) {
    const intent = withinLimits(draft.head, asked, index)
    const { callId, toolName, sent = '' } = intent
    if ('refusal' in intent) {
      const { refusal, warnsOf } = intent
      calls.push({ callId, toolName, refusal })
      if (warnsOf) (active.warnedOf ??= []).push(warnsOf)
      const input = shorten(typeof sent === 'string' ? sent : JSON.stringify(sent), MAX_SHOWN_INPUT)
      addEvent(draft, active.turn, { type: 'error', code: 'tool_refused', message: `${toolName}: ${refusal}`, input })
      continue
    }
    const call = addCall(draft, active.turn, { ...intent.plan, source: draft.items.keep(intent.source) }, intent.input)
    calls.push({ callId, toolName, executionId: call.id })
    if (call.kind === 'child') draft.head.children ??= {}
    await applyVerdict(draft, call.id, intent.verdict)
  }
}
