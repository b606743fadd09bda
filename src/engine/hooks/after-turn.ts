// Hands finished turns to `afterTurn`, oldest first. It runs in the queue worker, beside whatever the thread does next.
import { errorCode, messageOf } from '../../errors'
import type { RunDeadline } from '../../protocol/advance'
import type { TurnChange } from '../../protocol/draft'
import { OWNER_PATIENCE_MS } from '../../protocol/lease'
import { recordNotTaken, recordTaken, renewClaim, type Claim } from '../../protocol/turns/after-turn'
import { readTurns } from '../../record/logs/journal'
import type { Thread } from '../../record/thread'
import { noUsage } from '../../record/usage'
import type { JournalTurn } from '../../record/views'
import { turnContext } from '../run/turn-context'
import { commit, type Services } from '../services'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'
import { ensureWakeUps } from '../wake-ups'
import { HOOK_MS } from './call-hook'

/** The stores can clear the journal, and leave gaps in the turns' numbers. */
async function firstOwed(thread: Thread): Promise<JournalTurn | undefined> {
  const { first = 0, last = 0 } = thread.head.afterTurn ?? {}
  const upTo = async (end: number): Promise<JournalTurn | undefined> =>
    (await readTurns(thread, first, end)).find(({ finished }) => finished)
  return (await upTo(first)) ?? upTo(last)
}

async function call(
  services: Services,
  thread: Thread,
  { turn, events }: JournalTurn,
  abortSignal: AbortSignal,
): Promise<void> {
  const { agent } = services
  // After a rollback the turns wait for the build that has it, or for an operator.
  if (!agent.afterTurn) throw new Error('This build has no "afterTurn".')
  const all = events.map(({ event }) => event)
  const { user } = all.find((event) => event.type === 'input') ?? {}
  const { usage = noUsage() } = all.findLast((event) => event.type === 'turnEnd') ?? {}
  await agent.afterTurn({
    ...turnContext({ thread, services }, user),
    ...structuredClone({ turn, events, usage }),
    abortSignal,
  })
}

/** Gives why the hook did not take the turn, or nothing if it did. */
async function offer(services: Services, thread: Thread, claim: Claim, turn: JournalTurn): Promise<string | undefined> {
  const { clock, leaseMs, log } = services
  const stop = new AbortController()
  const calling = inSpan('afterTurn', { 'turnkeep.turn': turn.turn }, () => call(services, thread, turn, stop.signal))
  const failed = (error: unknown): string => {
    log('warn', 'afterTurn.failed', { threadId: thread.id, turn: turn.turn, error: errorCode(error) })
    return messageOf(error)
  }
  const outcome = calling.then(() => undefined, failed)
  for (const end = clock.now() + HOOK_MS; clock.now() < end;) {
    const ended = await within(clock, Math.min(leaseMs * 0.4, end - clock.now()), outcome)
    if (ended !== TIMED_OUT) return ended
    await commit(services, thread.id, (draft) => renewClaim(draft, claim)).catch(() => undefined)
  }
  stop.abort(new DOMException(`It did not finish within ${HOOK_MS / 1000} s.`, 'TimeoutError'))
  return failed(stop.signal.reason)
}

/** Goes on until no turn is left, the hook fails or the time is up. */
export async function runAfterTurn(
  services: Services,
  from: Thread,
  first: Claim,
  deadline: RunDeadline,
): Promise<void> {
  let thread = from
  for (let next: Claim | undefined = first; next;) {
    const claim: Claim = next
    const { last = 0 } = thread.head.afterTurn ?? {}
    const turn = await firstOwed(thread)
    const reason = turn && (await offer(services, thread, claim, turn))
    const record: TurnChange<Claim | undefined> =
      reason === undefined
        ? (draft) => recordTaken(draft, claim, turn?.turn ?? last, deadline.until)
        : (draft) => recordNotTaken(draft, claim, reason)
    ;({ value: next, thread } = await commit(services, thread.id, record, OWNER_PATIENCE_MS))
  }
  await ensureWakeUps(services, thread)
}
