// To the user, a turn and the work of its sub-agents are one answer. So a repeat is looked for in all of them.
import { ownCallsOfTurn } from '../../protocol/calls/ledger'
import type { TurnCall } from '../../protocol/calls/repeats'
import { activeTurn } from '../../protocol/draft'
import { readCalls } from '../../record/calls'
import type { Records } from '../../record/commits/records'
import type { Call } from '../../record/head'
import { childIdFor } from '../../record/names'
import { threadsAbove } from '../../threads/finding/relatives'
import type { Run } from '../run/run'
import { oncePerThread } from './shared-view'

/** The earlier calls that a turn reports come before all of its own. */
const stepOf = (call: Call, turn: number): number =>
  call.turn === turn && call.kind !== 'step' ? (call.modelStep ?? 0) : 0

const under = ({ id }: Call, step: number, calls: TurnCall[]): TurnCall[] =>
  calls.map((call) => ({ ...call, path: [{ id, step }, ...call.path] }))

/** These calls of one thread, each followed by those that its sub-agent has made. */
async function withCallsBelow(records: Records, threadId: string, calls: Call[], turn: number): Promise<TurnCall[]> {
  const withOwn = async (call: Call): Promise<TurnCall[]> => {
    const childId = childIdFor(threadId, call.id)
    const made = call.kind === 'child' && call.attempts > 0 ? await records.view(childId, readCalls) : []
    const below = await withCallsBelow(records, childId, made, made.at(-1)?.turn ?? 0)
    return under(call, stepOf(call, turn), [{ ...call, path: [] }, ...below])
  }
  return (await Promise.all(calls.map(withOwn))).flat()
}

const findOnce = oncePerThread(async (own, records: Records): Promise<TurnCall[]> => {
  const active = activeTurn(own)
  let found = await withCallsBelow(records, own.id, await ownCallsOfTurn(own, active), active.turn)
  for (const { thread, callId } of await threadsAbove(records, own)) {
    const turn = parseInt(callId, 10)
    const { active: running } = thread.head
    const calls = await (running?.turn === turn ? ownCallsOfTurn(thread, running) : readCalls(thread, turn, turn))
    const lead = calls.find(({ id }) => id === callId)
    // Whoever approved the task as a repeat is not asked again for each of its calls.
    if (!lead || lead.approval?.repeatsUnknown) break
    const step = stepOf(lead, turn)
    const earlier = calls.filter((call) => call !== lead && stepOf(call, turn) <= step)
    found = [...(await withCallsBelow(records, thread.id, earlier, turn)), ...under(lead, step, found)]
  }
  return found
})

/** Calls that are judged together share one look. */
export const callsOfTurn = ({ services, thread }: Run): Promise<TurnCall[]> => findOnce(thread, services.records)
