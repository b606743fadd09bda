// The one commit that closes a turn's journal, extends the history, leaves a checkpoint and fills the outbox.
import type { TurnDraft } from '../engine/services'
import { addCheckpoint } from '../record/checkpoints'
import { findExecution, readExecutions } from '../record/executions'
import type { ActiveTurn, Reply, StoredExecution, StoredState, TurnResult } from '../record/head'
import { appendMessages, type DatedMessage } from '../record/history'
import { addEvent, closeTurn } from '../record/journal'
import { turnReference } from '../record/names'
import { markActive, markLittered } from '../record/thread'
import { announce, isOfActiveTurn, moveTo, settle } from './ledger'
import { post } from './outbox'
import { notice, reportCalls, shorten, turnMessages } from './prompt'
import { stateOf } from './turn-state'

export interface TurnEnding extends TurnResult {
  messages?: DatedMessage[]
  state?: StoredState | undefined
}

export interface Failure {
  code: string
  /** For the operator. */
  detail: string
  /** The step that a handler could not go on without. */
  unknownStep?: string
}

export function activeTurn({ head }: Pick<TurnDraft, 'head'>): ActiveTurn {
  if (!head.active) throw new Error('No turn is running.')
  return head.active
}

export function textsOf(replies: Reply[]): string[] {
  const textOf = (reply: Reply): unknown =>
    reply.kind === 'activity' ? (reply.activity as { text?: unknown }).text : reply.kind === 'text' && reply.text
  return replies.map(textOf).filter((text): text is string => typeof text === 'string' && text !== '')
}

export function addTextEvents(draft: TurnDraft, texts: string[]): void {
  for (const text of texts) if (text !== '') addEvent(draft, activeTurn(draft).turn, { type: 'text', text })
}

function stillPending({ head }: TurnDraft): StoredExecution[] {
  return head.executions.filter((execution) => execution.status === 'pending' && isOfActiveTurn(head, execution))
}

/** What was still to run never will, unless an operator asked for it too late for this turn. */
function abandonPending(draft: TurnDraft): void {
  for (const execution of stillPending(draft)) {
    if (execution.run?.retriedDuring === activeTurn(draft).turn) continue
    // One that was to run again is as uncertain as it was before.
    if (execution.resolvedBy === 'operator') moveTo(draft, execution, 'unknown')
    else settle(draft, execution, { status: 'failed', error: 'Its turn ended before it could finish.' })
  }
}

export async function finishTurn(draft: TurnDraft, ending: TurnEnding, failed = false): Promise<void> {
  const { head, items, now } = draft
  const active = activeTurn(draft)
  const { turn, input, usage } = active
  const { meta, replyTo, sendsReplies } = await items.load(input.body)
  abandonPending(draft)
  const retries = stillPending(draft)

  const replies = [...ending.replies]
  for (const { reply, approvers } of active.cards) if (!approvers) replies.push(await items.load(reply))
  const waits = input.deadline !== undefined
  if ((!waits || sendsReplies) && head.address) post(draft, replies, { turn, replyTo })
  for (const { reply, approvers: { threadIds = [], executionId = '' } = {} } of active.cards) {
    for (const threadId of threadIds)
      post(draft, [await items.load(reply)], { turn, approver: { threadId, executionId } })
  }

  const status = failed ? 'failed' : 'completed'
  addEvent(draft, turn, { type: 'turnEnd', status, usage })
  const answered = waits || meta !== undefined
  const answer = answered ? items.keep({ replies, result: ending.result, meta, acceptedAt: input.at }) : undefined
  await closeTurn(draft, turn, answer ? { input: input.key, answer } : {})
  appendMessages(draft, ending.messages ?? [])
  addCheckpoint(draft, ending.state ?? stateOf(head), turn)
  if ('item' in input.body || active.messages.links.length > 0) markLittered(draft)
  markActive(draft)
  head.lastTurnFailed = failed || undefined
  head.active = undefined
  for (const execution of retries) announce(draft, execution)
  draft.report('turn.finished', { turn, status, durationMs: now - active.startedAt, ...usage })
}

const EXPLANATIONS: Record<string, string> = {
  model_filtered: 'I cannot help with that, because the content filter stopped it.',
  model_unavailable: 'I could not reach the language model. Please try again in a moment.',
  model_overflow: 'That was too long for the language model. Please try something shorter.',
  step_limit: 'I stopped because this took more steps than one turn allows.',
  step_outcome_unknown:
    'I was interrupted, and I do not know whether that took effect. Please check before trying again.',
}

/** After these the turn's messages are sound. After any other, they may be what made it fail. */
const KEEPS_MESSAGES = new Set(['model_unavailable', 'step_limit'])

/** The model must remember what its tools did, or it would do it again. */
async function traceOfTools(draft: TurnDraft, active: ActiveTurn, code: string): Promise<DatedMessage[]> {
  const reported = await Promise.all((active.input.executions ?? []).map((id) => findExecution(draft, id)))
  const ran = [...reported, ...(await readExecutions(draft, active.turn, active.turn))].flatMap((execution) =>
    execution?.run && !execution.run.step ? [execution] : [],
  )
  if (ran.length === 0) return []
  if (KEEPS_MESSAGES.has(code)) {
    await reportCalls(draft, active)
    return [...(await turnMessages(draft, active)), { data: notice('That turn ended before you could answer.') }]
  }
  const calls = shorten(ran.map(({ toolName, status }) => `${toolName} (${status})`).join(', '), 2000)
  return [{ data: notice(`A turn failed and is left out here. Its tool calls stand as follows: ${calls}.`) }]
}

export async function failTurn(
  draft: TurnDraft,
  { code, detail, unknownStep }: Failure,
  stream?: unknown,
): Promise<void> {
  const active = activeTurn(draft)
  const { turn } = active
  const reference = turnReference(draft.id, turn)
  const text = `${EXPLANATIONS[code] ?? 'Something went wrong, and I could not finish that.'} Reference: ${reference}`
  abandonPending(draft)
  addEvent(draft, turn, { type: 'error', code, message: detail, reference })
  addTextEvents(draft, [text])
  draft.report('turn.failed', { turn, code, reference })
  const messages = await traceOfTools(draft, active, code)
  await finishTurn(draft, { replies: [{ kind: 'text', text, stream }], messages }, true)

  const step = unknownStep === undefined ? undefined : await findExecution(draft, unknownStep)
  if (!step?.run?.step) return
  step.run.step.endedTurn = true
  // Its outcome may have arrived since the handler was told that it was unknown.
  if (step.status !== 'unknown') announce(draft, step)
}
