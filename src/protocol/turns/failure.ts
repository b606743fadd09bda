// When a turn fails, the person is told, and the model still learns what its tools did.
import { findCall } from '../../record/calls'
import type { ActiveTurn, Call, Head, Input } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import { addEvent, addRecord } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { reportCalls } from '../calls/call-reports'
import { doubtsAfter } from '../calls/doubts'
import { ownCallsOfTurn } from '../calls/ledger'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { queueResultTurn } from '../waits'
import type { Closing, Failure } from './outcome'
import { turnMessages } from './prompt'
import { effectsToTell } from './tell-effects'

/** After these failures the turn's messages are sound. After any other, they may be what made it fail. */
const KEEPS_MESSAGES = new Set(['model_unavailable', 'model_empty', 'step_limit', 'output_invalid', 'reply_withheld'])

/** The model must remember what its tools did, or it would do it again. */
async function historyOf(draft: TurnDraft, active: ActiveTurn, code: string, calls: Call[]): Promise<DatedMessage[]> {
  if (calls.length === 0) return []
  if (!KEEPS_MESSAGES.has(code)) return [{ data: forModel.turnLeftOut('failed', calls) }]
  await reportCalls(draft, active)
  return [...(await turnMessages(draft, active)), { data: forModel.ENDED_UNANSWERED }]
}

/**
 * If a failed turn stays in the history, its input would ask for its calls a second time, so the model is asked only
 * to finish. It may make them all the same, so whatever has acted for this request needs approval to act again.
 */
export async function inputToRunAgain(draft: TurnDraft, active: ActiveTurn, { code }: Failure): Promise<Input> {
  const { head } = draft
  const { input, turn } = active
  const calls = await ownCallsOfTurn(draft, active)
  // A caller who waited may have sent the request again in another thread, where any tool may have acted.
  const doubts = [...(head.ledger.doubts ?? []), ...(input.deadline === undefined ? doubtsAfter(calls) : [{}])]
  if (input.executions || (KEEPS_MESSAGES.has(code) && calls.some(({ kind }) => kind !== 'step'))) {
    const { text, replyTo } = await draft.items.load(input.body)
    return ownInput(draft, { text: forModel.finishAnswer(text), replyTo }, { kind: 'prompt', user: input.user, doubts })
  }
  const stepsOf = input.stepsOf ?? (calls.some(({ kind }) => kind === 'step') ? turn : undefined)
  return {
    ...input,
    key: '',
    deadline: undefined,
    doubts,
    stepsOf,
    ...(input.kind === 'message' && { replaces: undefined }),
  }
}

/** A sub-agent's parent gets the failure and decides what to do. So does a task's caller. A temporary thread keeps nothing. */
export const keepsFailedInputs = ({ parent, task, chat }: Head): boolean =>
  !parent && !task && !chat.conversation?.temporary

/** An unknown step's resolution runs its handler again, and an unanswered turn is listed. */
async function keepInput(draft: TurnDraft, active: ActiveTurn, failure: Failure, calls: Call[]): Promise<void> {
  const { head } = draft
  const { turn, input } = active
  if (!keepsFailedInputs(head) || failure.unknownStep || head.inbox.unanswered?.at(-1)?.turn === turn) return
  // A channel that waited for the result, as for a card's action, can no longer be given it.
  if (input.deadline !== undefined && head.chat.address) return
  // It expires no later than its steps, which would otherwise run a second time.
  const at = Math.min(draft.now, ...calls.filter(({ kind }) => kind === 'step').map(({ createdAt }) => createdAt))
  addRecord(draft, turn, { kind: 'failed', input: await inputToRunAgain(draft, active, failure) }, at)
}

/** What `beforeReply` keeps from the person must not reach them as a file. */
async function withholdFiles({ items }: TurnDraft, active: ActiveTurn): Promise<void> {
  const replies = await Promise.all(active.cards.map(({ reply }) => items.load(reply)))
  active.cards = active.cards.filter((_card, index) => replies[index]?.kind !== 'file')
}

export async function closeFailed(draft: TurnDraft, active: ActiveTurn, failure: Failure): Promise<Closing> {
  const { code, detail, unknownStep, durationMs } = failure
  const { turn, input } = active
  const reference = turnReference(draft.id, turn)
  const executions = await ownCallsOfTurn(draft, active)
  const others = executions.filter(({ id }) => id !== unknownStep)
  const text = forPeople.failed(code, effectsToTell(others, input.executions), reference)
  addEvent(draft, turn, { type: 'error', code, message: detail, reference, durationMs })
  draft.report('turn.failed', { turn, code, reference })
  await keepInput(draft, active, failure, executions)
  const calls = executions.filter(({ kind }) => kind !== 'step')
  const messages = await historyOf(draft, active, code, calls)
  if (code === 'reply_withheld') await withholdFiles(draft, active)
  return { replies: [{ kind: 'text', text }], messages }
}

/** Once a failed turn has ended, the resolution of the step that it could not go on without must run its handler again. */
export async function awaitUnknownSteps(draft: TurnDraft, ended: ActiveTurn, { unknownStep }: Failure): Promise<void> {
  if (unknownStep === undefined && !draft.head.parent) return
  for (const { id, status } of await ownCallsOfTurn(draft, ended)) {
    // A sub-agent answers only once nothing is unknown, so there each unknown step must bring the handler back.
    if (id !== unknownStep && !(draft.head.parent && status === 'unknown')) continue
    const step = await findCall(draft, id)
    if (step?.kind !== 'step') continue
    step.endedTurn = true
    // The step's outcome may have arrived since the handler was told that it was unknown.
    if (step.status !== 'unknown') queueResultTurn(draft, step)
  }
}
