// What the gate needs to know of other calls: those of this turn, and those of the conversation's other threads.
import type { Agent } from '../../agent/agent'
import { concerns, doubtsOfCalls } from '../../protocol/calls/doubts'
import { effectOf } from '../../protocol/calls/effects'
import { isOfActiveTurn, ownCallsOfTurn } from '../../protocol/calls/ledger'
import { type EarlierCalls, type TurnCall } from '../../protocol/calls/repeats'
import { activeTurn } from '../../protocol/draft'
import { callsIn, readCalls } from '../../record/calls'
import type { Records } from '../../record/commits/records'
import type { Call, CallPlan, Doubt } from '../../record/head'
import { childIdFor } from '../../record/names'
import { servesTask } from '../../record/tasks'
import { rootIdOf, type Thread } from '../../record/thread'
import { relativesOf, threadsAbove } from '../../threads/finding/relatives'
import type { Run } from '../run/run'
import { perCommit } from '../run/turn-context'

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

/** To the user, a turn and the work of its sub-agents are one answer. So a repeat is looked for in all of them. */
const callsOfTurn = perCommit(async ({ thread: own, services: { records } }): Promise<TurnCall[]> => {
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

const sharedRelatives = perCommit(({ services, thread }) => relativesOf(services.records, thread))

/** A request that another branch has open cannot be answered from this one, so only what has begun there counts.
 * One that another task of the conversation has open stays with its approvers. */
function openCallsIn(own: Thread, other: Thread): Call[] {
  const countsAll = rootIdOf(other) === rootIdOf(own) || servesTask(own.head)
  return other.head.ledger.open.filter((call) => countsAll || effectOf(call) !== 'nothing')
}

export async function earlierCalls(run: Run): Promise<Omit<EarlierCalls, 'siblings'>> {
  const { thread } = run
  const [ofTurn, relatives] = await Promise.all([callsOfTurn(run), sharedRelatives(run)])
  const open = [thread, ...relatives].flatMap((one) => openCallsIn(thread, one))
  return { ofTurn, open, warnedOf: activeTurn(thread).warnedOf ?? [] }
}

async function doubtsFor(run: Run): Promise<Doubt[]> {
  const { head } = run.thread
  const now = run.services.clock.now()
  // A call that was tried again and has ended well is about to be reported, together with the one that is judged.
  const open = head.ledger.open.filter((call) => !isOfActiveTurn(head, call) || effectOf(call) === 'unknown')
  const heads = [{ ...head, ledger: { ...head.ledger, open } }, ...(await sharedRelatives(run)).map(({ head }) => head)]
  return [...(head.ledger.doubts ?? []), ...heads.flatMap((one) => doubtsOfCalls(one, now))]
}

export async function isDoubted(run: Run, call: CallPlan): Promise<boolean> {
  const { toolName, kind } = call
  const goesOn = call.inDoubt ?? (kind === 'child' && call.attempts > 0)
  if (call.replay === 'readOnly' || goesOn) return false
  // A sub-agent takes the doubts with it, and its own calls are asked about. A handler's steps cannot be.
  const asksItself = kind === 'child' && !(run.services.agent.agents?.[toolName] as Agent | undefined)?.onMessage
  const doubts = (await doubtsFor(run)).filter(({ tool }) => tool !== undefined || !asksItself)
  return doubts.some((doubt) => concerns(doubt, toolName, kind === 'tool' ? call.once?.id : undefined))
}

/** A sub-agent that outlasts its parent's wait runs beside the next, whose `needsApproval` cannot yet see its effect. */
export async function isBesideAnother(
  run: Run,
  { kind, toolName, approval, serial, attempts }: CallPlan,
): Promise<boolean> {
  if (!serial || kind === 'child' || attempts > 0 || approval) return false
  const others = (await sharedRelatives(run)).flatMap(({ head }) => callsIn(head, 'inFlight'))
  return others.some((other) => other.toolName === toolName)
}
