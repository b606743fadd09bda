// What is true of every head. A commit that would break one of these fails, and writes nothing.
import { callsIn, callsToReport, openCall, openExecutions } from '../calls'
import { ThreadError } from '../errors'
import type { Head } from '../head'

const areDistinct = (list: unknown[]): boolean => new Set(list).size === list.length

const areEmpty = (...lists: unknown[][]): boolean => lists.every((list) => list.length === 0)

const INVARIANTS: Record<string, (head: Head) => boolean> = {
  'a call is in flight only under a lease': (head) =>
    head.work.lease !== undefined || callsIn(head, 'inFlight').length === 0,

  'the ledger holds an execution once': (head) => areDistinct(openExecutions(head).map(({ id }) => id)),

  'a call that is to be reported is in the ledger': (head) =>
    callsToReport(head).every(({ executionId }) => executionId === undefined || openCall(head, executionId)),

  'a call that awaits approval has no decision': (head) =>
    callsIn(head, 'awaitingApproval').every(({ approval }) => approval.decision === undefined),

  'an input is under way once': ({ inbox, active }) =>
    areDistinct([...inbox.waiting, active?.input].flatMap((input) => input?.key || [])),

  'the running turn is open in the journal': ({ active, journal }) =>
    !active || journal.open.some(({ turn }) => turn === active.turn),

  'no open turn is later than the last': ({ journal }) => journal.open.every(({ turn }) => turn <= journal.lastTurn),

  'an entry is in the outbox once': ({ outbox }) =>
    areDistinct([...outbox.unsent, ...outbox.undelivered].map(({ id }) => id)),

  'the checkpoint is of history that has been written': ({ checkpoint, history }) =>
    !checkpoint ||
    checkpoint.edition < history.edition ||
    (checkpoint.edition === history.edition && checkpoint.position <= history.position),

  'an erased thread holds no content': ({ life, chat, inbox, active, ledger, outbox, history, checkpoint, journal }) =>
    life.erasedAt === undefined ||
    (!(chat.conversation ?? chat.address ?? active ?? checkpoint) &&
      areEmpty(
        inbox.waiting,
        inbox.reminders,
        ledger.open,
        ledger.external ?? [],
        outbox.unsent,
        outbox.undelivered,
        journal.open,
      ) &&
      areEmpty(history.log.links, history.log.tail, journal.log.links, journal.log.tail)),
}

export function assertInvariants(head: Head): void {
  const broken = Object.keys(INVARIANTS).find((name) => !INVARIANTS[name]?.(head))
  if (broken === undefined) return
  throw new ThreadError('invariant_broken', `The change was not saved, because it breaks the rule that ${broken}.`)
}
