// A message that takes the place of an earlier one. Only words are taken back: what tools did stands, state included.
import { asksSomeone, findCall, readCalls, waitOf } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Call, Input } from '../../record/head'
import { appendMessages, replaceHistory } from '../../record/logs/history'
import { addRecord, findRecord, readStoredTurns, readTurns } from '../../record/logs/journal'
import { originsOf } from '../../record/origins'
import { readCheckpoints, returnHistoryTo } from '../../record/state/checkpoints'
import * as forModel from '../../words/for-model'
import { addDoubts, doubtsAfter, forgetDoubts } from '../calls/doubts'
import { mayHaveActed } from '../calls/effects'
import type { TurnDraft } from '../draft'
import { noteOrigins } from '../turns/origins'
import { stoppable } from '../turns/stop'
import { effectsToTell } from '../turns/tell-effects'
import { settleUnanswered } from '../turns/unanswered'
import { settle } from '../waits'

const MAX_TOLD = 50

/** Gives undefined if that input has not begun, or its turn has left the journal. */
async function turnOf(draft: TurnDraft, key: string): Promise<number | undefined> {
  const { active } = draft.head
  return active?.input.key === key ? active.turn : (await findRecord(draft, 'turn', ({ input }) => input === key))?.turn
}

/** Whether the call waits for a person or a sub-agent, or was approved after its message had been replaced. */
const isStillToCome = (call: Call): boolean =>
  asksSomeone(call) || (call.status === 'pending' && call.attempts === 0) || waitOf(call)?.on === 'thread'

/** Gives the calls that this turn and later ones made, and the earlier calls that they reported. */
async function executionsFrom(draft: TurnDraft, first: number): Promise<Call[]> {
  const made = await readCalls(draft, first)
  const events = (await readTurns(draft, first)).flatMap((turn) => turn.events)
  const reported = new Set(events.flatMap(({ event }) => (event.type === 'toolEnd' ? event.executionId : [])))
  for (const { id } of made) reported.delete(id)
  const earlier = await Promise.all([...reported].map((id) => findCall(draft, id)))
  return [...earlier.filter((execution) => execution !== undefined), ...made]
}

/**
 * Nobody can be asked about a handler's step, so a handler runs again only on the same text, and then finds its steps
 * done. False if steps have acted that this input would not find.
 */
async function takeOverSteps(draft: TurnDraft, input: Input, first: number): Promise<boolean> {
  const acted = (await readCalls(draft, first)).filter(mayHaveActed)
  const [turn, ...others] = new Set(acted.filter(({ kind }) => kind === 'step').map((step) => step.turn))
  if (turn === undefined) return true
  const opening = (await readTurns(draft, turn, turn))[0]?.events[0]?.event
  const isSame = opening?.type === 'input' && opening.text === (await draft.items.load(input.body)).text
  if (!isSame || others.length > 0) return false
  input.stepsOf = turn
  return true
}

/** This runs in the commit that accepts the input. What the input replaces is stopped, so no further step can begin. */
export async function acceptReplacement(draft: TurnDraft, input: Input<'message'>, replaces: string): Promise<void> {
  input.replaces = replaces
  const first = await turnOf(draft, replaces)
  if (first !== undefined && !(await takeOverSteps(draft, input, first))) {
    const message = 'Something has been done since that message, and it cannot be taken back. Send a new message.'
    throw new ThreadError('message_acted_on', message)
  }
  const sent = stoppable(draft.head).filter(({ kind, key }) => kind === 'message' && key !== '')
  const from = sent.findIndex(({ key }) => key === replaces)
  for (const replaced of sent.slice(Math.max(from, 0))) if (replaced !== input) replaced.stop ??= 'user'
}

/** Gives false if the history from before that turn is no longer kept. */
async function returnToBefore(draft: TurnDraft, turn: number): Promise<boolean> {
  const checkpoint = (await readCheckpoints(draft, turn - 1, turn - 1)).at(-1)
  if (checkpoint) await returnHistoryTo(draft, checkpoint)
  else if (turn === 1) replaceHistory(draft, [])
  return checkpoint !== undefined || turn === 1
}

/**
 * This runs just before an input's turn begins. It gives the ids of the calls that may have acted in the turns that it
 * replaces.
 */
export async function rewindFor(draft: TurnDraft, input: Input): Promise<string[]> {
  const { kind, executions, stop } = input
  const { replaces, fragments } = input.kind === 'message' ? input : {}
  // A message that interrupts is answered together with the one before it. A sub-agent has its parent's doubts.
  if (kind === 'message' && !executions && !fragments && !stop && !draft.head.parent) forgetDoubts(draft.head)
  addDoubts(draft.head, input.doubts ?? [])
  const first = replaces === undefined ? undefined : await turnOf(draft, replaces)
  if (first === undefined) return []
  // A safe step that was in flight when the input came may have turned out unknown.
  await takeOverSteps(draft, input, first)
  for (const { turn, replacedBy } of await readStoredTurns(draft, first, Infinity))
    if (!replacedBy) addRecord(draft, turn, { kind: 'replaced', by: draft.head.journal.lastTurn + 1 })
  return (await rewind(draft, first)).filter(({ turn }) => turn >= first).map(({ id }) => id)
}

/** Gives the calls that the model is told of. */
async function rewind(draft: TurnDraft, first: number): Promise<Call[]> {
  const executions = await executionsFrom(draft, first)
  const calls = executions.filter(({ kind }) => kind !== 'step')
  for (const call of calls.filter(isStillToCome)) {
    const why = call.attempts > 0 && call.kind === 'child' ? forModel.SUB_AGENT_STOPPED : forModel.CALL_REPLACED
    if (call.turn >= first) settle(draft, call.id, { kind: 'withdrawn', why, untold: true })
  }
  addDoubts(draft.head, doubtsAfter(calls.filter(mayHaveActed)))
  for (const { turn, input } of draft.head.inbox.unanswered ?? []) {
    if (turn === first || (turn > first && input.kind === 'message')) settleUnanswered(draft, turn, 'dismiss')
  }

  const origins = originsOf(draft.head)
  const hasReturned = await returnToBefore(draft, first)
  const earlier = calls.filter(({ turn }) => turn < first).map(({ id }) => id)
  const standing = effectsToTell(calls, earlier)
    .slice(-MAX_TOLD)
    .map(({ call }) => call)
  // A tool's `toModelOutput` may keep part of its result from the model, so only inputs are quoted.
  const told = standing.map(async (call) => ({ ...call, input: await draft.items.payloadText(call.input) }))
  const text = forModel.takenBack(hasReturned, await Promise.all(told))
  if (text === '') return standing
  appendMessages(draft, [{ data: forModel.notice(text) }])
  // The inputs that it quotes were written with the outside text of the answers that were taken back.
  noteOrigins(draft, origins)
  return standing
}
