// Turns a head that release 2 stored into today's. Sealed items are read as they are.
import {
  FORMAT,
  type Address,
  type ChildReport,
  type Head,
  type OutboxFields,
  type OutboxKind,
  type OutboxState,
  type Payload,
} from '../head'
import { upgradeExecution, type OldExecution } from './old-executions'

interface Format2Holds {
  work: {
    awaitsBuild?: { since: number; retryAt?: number }
    paused?: { since: number; retryAt: number; told: boolean }
    blocked?: { missingTypes: string[]; since: number; retryAt: number; told?: boolean }
  }
  active?: { leftToOtherBuildAt?: number }
}

/** An outbox entry had no kind. Which of these fields it had said what it was. */
export interface Format2Entry extends OutboxFields {
  replyTo?: Address
  letter?: { threadId: string; report?: Payload<ChildReport> }
  approver?: { threadId: string; executionId: string }
  edits?: { messageId: string; expiresAt: number }
}

type Format2Outbox = {
  [List in keyof Head['outbox']]: (Format2Entry & Extract<OutboxState, Pick<Head['outbox'][List][number], 'status'>>)[]
}

/** Today's head, and beside its fields those that format 2 had in their place. */
export type Format2Head = Omit<Head, 'format' | 'ledger' | 'outbox'> &
  Format2Holds & { ledger: { open: OldExecution[]; recorded: number; actedBefore?: string[] }; outbox: Format2Outbox }

/** Format 2 could have several at once. Missing types come first, because the indexes list them. */
function upgradeHolds(head: Format2Head): void {
  const { awaitsBuild, paused, blocked, ...work } = head.work
  const leftAt = head.active?.leftToOtherBuildAt
  delete head.active?.leftToOtherBuildAt
  head.work = work
  if (blocked) {
    const { told: notified, ...fields } = blocked
    work.hold = { reason: 'missingTypes', ...fields, notified }
  } else if (paused) {
    work.hold = { reason: 'paused', since: paused.since, retryAt: paused.retryAt, notified: paused.told }
  } else if (leftAt !== undefined) {
    work.hold = { reason: 'unreadableValue', since: leftAt, retryAt: awaitsBuild?.retryAt ?? leftAt }
  } else if (awaitsBuild) {
    work.hold = { reason: 'otherBuild', since: awaitsBuild.since, retryAt: awaitsBuild.retryAt ?? awaitsBuild.since }
  }
}

/** Format 2 kept doubt in five places, and the public store's executions among the engine's. */
function upgradeLedger({ open, recorded, actedBefore }: Format2Head['ledger']): Head['ledger'] {
  for (const { run, status, resolvedBy } of open) {
    const wasUnknown = status === 'unknown' || resolvedBy === 'operator' || resolvedBy === 'lateResult'
    if (run && (run.child ? run.child.unsure : (run.interrupted ?? wasUnknown))) run.inDoubt = true
  }
  const all = open.map(upgradeExecution)
  const external = all.filter((one) => one.kind === 'external')
  return {
    open: all.filter((one) => one.kind !== 'external'),
    external: external.length > 0 ? external : undefined,
    recorded,
    doubts: actedBefore?.map((tool) => ({ tool })),
  }
}

function kindOf({ letter, approver, edits }: Format2Entry): OutboxKind {
  if (letter) return { kind: 'threadMessage', destination: letter.threadId, report: letter.report }
  if (!approver) return { kind: 'replies' }
  const request = { destination: approver.threadId, executionId: approver.executionId }
  return edits ? { kind: 'edit', ...request, ...edits } : { kind: 'request', ...request }
}

function withKind<Entry extends Format2Entry>(entry: Entry): Entry & OutboxKind {
  return { ...entry, letter: undefined, approver: undefined, edits: undefined, ...kindOf(entry) }
}

/**
 * No upgrade may change which index entries the head wants
 * (`indexes/index-keys.ts`), because the names of the stored ones are worked out from the upgraded head.
 */
export function fromFormat2(head: Format2Head): Head {
  upgradeHolds(head)
  // A reminder had no id, and did not say which call had set it.
  for (const [index, reminder] of head.inbox.reminders.entries()) reminder.reminderId = `${reminder.at}.${index}`
  const { unsent, undelivered } = head.outbox
  return {
    ...head,
    format: FORMAT,
    ledger: upgradeLedger(head.ledger),
    outbox: { unsent: unsent.map(withKind), undelivered: undelivered.map(withKind) },
  }
}
