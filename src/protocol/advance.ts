// When a piece of work ends, and in the same commit, the thread moves on as far as rules alone
// can take it. That is why a step costs one write and not three.
import { filesIn } from '../agent/activities'
import { errorCode, messageOf } from '../errors'
import { callsIn, openCall } from '../record/calls'
import {
  emptyLog,
  type ActiveTurn,
  type Call,
  type Head,
  type Input,
  type ModelCall,
  type OnceClaim,
  type OutboxEntry,
  type RunPlan,
} from '../record/head'
import { owesIndexWrites } from '../record/indexes/index-keys'
import { addEvent } from '../record/logs/journal'
import { noteBegun } from '../record/logs/recent-keys'
import { markActive, type Thread } from '../record/thread'
import { noUsage } from '../record/usage'
import { dueAt, hasTurnToRun, holdOf, liftHold } from '../record/work'
import { StorageServiceError } from '../storage/errors'
import { reportCalls } from './calls/call-reports'
import { nextCalls } from './calls/gate'
import { moveCall } from './calls/ledger'
import { type TurnChange, type TurnDraft } from './draft'
import { holdForPause } from './hold'
import { awaitsTools, awaitTypes } from './holds/builds'
import { staysHeld } from './holds/outages'
import { noteClient } from './inputs/clients'
import { isUnderWay, LATE_MS, patchOf } from './inputs/inbox'
import { rewindFor } from './inputs/rewind'
import { claimLease, isLeased, isSuspect } from './lease'
import { move } from './moves'
import { nextEntry } from './replies/outbox'
import { endTurn } from './turns/ending'
import { noteInputOrigins } from './turns/origins'
import { typesLacking } from './turns/turn-state'
import { fireTimers } from './waits'
import { noteWakeUp } from './wake-ups'

/** A turn that has lost this many workers in a row is what kills them. */
const MAX_STALLS = 3
/** Time to commit a result before the request returns. */
const MARGIN_MS = 500
/** A tool that states no timeout starts in a request if that has this many times as long left as its calls have taken. */
const QUICK_FACTOR = 8
/** For this long the gate's verdict holds for a call that was handed over. */
const CLEARED_MS = 10_000

/** How long one worker may go on with a thread. */
export interface RunDeadline {
  /** Nothing new begins after this time. */
  until: number
  /** A request may be stopped once it has returned. A queue worker runs to its end. */
  inRequest: boolean
  /** The request returns as soon as the turn of this input has finished. */
  waitsFor?: string
  /** When a wake-up that this worker has sent is due. */
  wakeUpAt?: number
}

export type Next =
  | { do: 'deliver'; entry: OutboxEntry }
  | { do: 'free'; claims: OnceClaim[] }
  | { do: 'check'; calls: ModelCall[] }
  | { do: 'tools'; executionIds: string[] }
  | { do: 'think' | 'controls' | 'index' | 'release' }

/** What a tool's times are kept under. A sub-agent's tool may share its name with another agent's. */
export function timedName({ parent }: Head, toolName: string): string {
  return [...(parent?.path ?? []), toolName].join('/')
}

/** `slowestMs` is the longest of the tool's last few calls, if it has had that many. */
export function mayStart(
  deadline: RunDeadline,
  now: number,
  run: RunPlan & { untimed?: boolean },
  slowestMs = Infinity,
): boolean {
  if (now >= deadline.until) return false
  const neededMs = run.untimed ? Math.min(run.timeoutMs, slowestMs * QUICK_FACTOR) : run.timeoutMs
  return !deadline.inRequest || run.replay !== 'never' || now + neededMs + MARGIN_MS <= deadline.until
}

/** Gives up the lease. Whatever is left to do is then due at once, so a wake-up follows. */
export function handOver(draft: TurnDraft, deadline: RunDeadline): Next {
  draft.head.work.lease = undefined
  // The worker that takes over can count on this one, and need not send another before its long work.
  if (deadline.wakeUpAt !== undefined) noteWakeUp(draft, deadline.wakeUpAt)
  return { do: 'release' }
}

function rest({ head }: TurnDraft): Next {
  if (owesIndexWrites(head)) return { do: 'index' }
  head.work.lease = undefined
  return { do: 'release' }
}

/** The notice of a hold is sent before the thread rests. */
function restHeld(draft: TurnDraft): Next {
  const entry = nextEntry(draft)
  return entry ? { do: 'deliver', entry } : rest(draft)
}

/**
 * Whether a call that was cleared just before a hand-over can start without a second check. This build must have been
 * running by then, and no sub-agent or branch can have cast a doubt since.
 */
function isStillCleared({ head, now, rules }: TurnDraft, { clearedAt = -Infinity }: Call<'pending'>): boolean {
  return clearedAt >= Math.max(rules.startedAt, now - CLEARED_MS) && !(head.parent ?? head.children ?? head.origin)
}

/** Starts the calls that have passed the gate in this commit, or has them put through it. */
function startCalls(draft: TurnDraft, calls: Call<'pending', 'tool' | 'child'>[], deadline: RunDeadline): Next {
  const { head, now, rules, cleared = [] } = draft
  const fits = (call: Call): boolean =>
    mayStart(deadline, now, call, rules.controls.toolTimes.slowest(timedName(head, call.toolName)))
  // A call with an unclaimed `onceKey` is checked before any hand-over, since that may only lead to a card.
  const mustClaim = calls.some((call) => call.kind === 'tool' && call.once && !call.once.claimed)
  if (!calls.every(fits) && !mustClaim) {
    for (const call of calls) if (cleared.includes(call.id)) call.clearedAt = now
    return handOver(draft, deadline)
  }
  if (!calls.every((call) => cleared.includes(call.id) || isStillCleared(draft, call))) return { do: 'check', calls }
  for (const call of calls) moveCall(draft, call, 'start')
  return { do: 'tools', executionIds: calls.map(({ id }) => id) }
}

/** Takes the lease, and gives what to do first. */
export function takeThread(draft: TurnDraft, token: string, deadline: RunDeadline): Promise<Next | undefined> {
  claimLease(draft, token)
  return advance(draft, deadline)
}

export type Taking = { taken?: boolean; first?: Next }

/** A request makes its change, which gives the `ordinal` of any input that it has accepted, and takes a free thread. */
export async function takeIfFree<T extends { ordinal?: number }>(
  draft: TurnDraft,
  change: TurnChange<T>,
  { token, deadline, onTaking }: { token: string; deadline: RunDeadline; onTaking: (thread: Thread) => void },
): Promise<Taking & { changed: T }> {
  const { head, now } = draft
  const changed = await change(draft)
  const isFree = now < deadline.until && !isLeased(head, now) && !isSuspect(head, now)
  const hasWork = changed.ordinal !== undefined || (dueAt(head) ?? Infinity) <= now
  if (!isFree || !hasWork) return { changed }
  onTaking(draft)
  return { changed, taken: true, first: await takeThread(draft, token, deadline) }
}

/**
 * Decides the thread's next work, and begins a turn or starts calls if it can. It gives nothing while calls are in flight,
 * because the commit of the last result decides.
 */
export async function advance(draft: TurnDraft, deadline: RunDeadline): Promise<Next | undefined> {
  const { head, now, rules } = draft
  if (callsIn(head, 'inFlight').length > 0) return undefined
  fireTimers(draft)

  // Before anyone hears that the act has not happened, and asks for it again.
  if (head.ledger.toFree) return { do: 'free', claims: head.ledger.toFree }
  const entry = nextEntry(draft)
  if (entry) return { do: 'deliver', entry }
  if (!hasTurnToRun(head)) return rest(draft)
  // A stopped turn goes to `think` even during a hold. That closes any stream, and ends the turn.
  if (head.active?.input.stop) return { do: 'think' }
  const lacking = typesLacking(head, rules.types)
  const { paused } = rules.controls
  if (lacking.length > 0) awaitTypes(draft, lacking)
  else if (paused) holdForPause(draft)
  if (lacking.length > 0 || paused) return restHeld(draft)
  if (paused === undefined && holdOf(head, 'paused')) return { do: 'controls' }
  liftHold(head, 'missingTypes', 'paused')
  if ((holdOf(head, 'stuckTask')?.retryAt ?? 0) > now || (await staysHeld(draft))) return restHeld(draft)
  const answered = deadline.waitsFor !== undefined && !isUnderWay(head, deadline.waitsFor)
  if (now >= deadline.until || answered) return handOver(draft, deadline)

  const [input] = head.inbox.waiting
  const active = head.active ?? (input && (await beginTurn(draft, input, await rewindFor(draft, input))))
  if (!active) return rest(draft)
  if (active.input.stop) return advance(draft, deadline)
  if (active.stalls > MAX_STALLS && active.status !== 'prepared') {
    await endTurn(draft, {
      kind: 'failed',
      code: 'worker_lost',
      detail: `${active.stalls} workers in a row stopped during this turn.`,
    })
    return advance(draft, deadline)
  }

  const pending = nextCalls(head)
  if (awaitsTools(draft, pending)) return rest(draft)
  liftHold(head, 'otherBuild')
  if (pending.length > 0) return paused === undefined ? { do: 'controls' } : startCalls(draft, pending, deadline)
  try {
    await reportCalls(draft, active)
  } catch (error) {
    if (error instanceof StorageServiceError) throw error
    await endTurn(draft, { kind: 'failed', code: errorCode(error), detail: messageOf(error) })
    return advance(draft, deadline)
  }
  return { do: 'think' }
}

/** Takes the first waiting input and starts its turn. */
async function beginTurn(draft: TurnDraft, input: Input, earlierCalls: string[]): Promise<ActiveTurn> {
  const { head, items, now } = draft
  head.inbox.waiting.shift()
  noteBegun(head, input.key)
  markActive(draft)
  const turn = head.journal.lastTurn + 1
  const executions = (input.executions ?? []).flatMap((id) => openCall(head, id) ?? [])
  const patch = patchOf(input)
  const opening = input.kind === 'execution' ? { ...input, patch: undefined } : input
  const active: ActiveTurn = {
    ...{ turn, input: opening, startedAt: now, modelSteps: 0, stalls: 0, cards: [] },
    status: 'thinking',
    usage: noUsage(),
    messages: emptyLog(),
  }
  head.active = active
  if (executions.length > 0 || patch) {
    const calls = executions.map(({ id, toolName }) => ({ toolName, executionId: id }))
    move(active, 'call', { calls, patches: patch ? [{ patch, executionId: executions[0]?.id }] : [] })
  }

  const waitedMs = now - input.at
  if (waitedMs > LATE_MS) draft.report('input.late', { turn, waitedMs })
  const body = await items.load(input.body)
  noteClient(head, input.user, body.client)
  noteInputOrigins(draft, input, body)
  const files = filesIn(body)
  addEvent(draft, turn, {
    type: 'input',
    kind: input.kind,
    text: body.text,
    user: input.user,
    waitedMs: waitedMs || undefined,
    ...(files && { files }),
    ...(input.stop && { skipped: true }),
    ...(earlierCalls.length > 0 && { earlierCalls }),
  })
  for (const { id: executionId, toolName, status, approval, attempts } of executions) {
    if (approval?.decision && attempts === 0) {
      const { decision, decidedBy: user } = approval
      addEvent(draft, turn, { type: 'approval', executionId, toolName, decision, user })
    }
    if (status !== 'pending') addEvent(draft, turn, { type: 'toolEnd', executionId, toolName, status })
  }
  return active
}
