// After each change by the holder of the lease, and in the same commit, the thread moves on as far as rules alone
// can take it. That is why a step costs one write and not three.
import { errorCode, messageOf } from '../errors'
import { executionsIn } from '../record/executions'
import type { Execution, Head, OnceClaim, OutboxEntry, RunPlan } from '../record/head'
import { owesIndexWrites } from '../record/indexes/index-keys'
import { hasTurnToRun, holdOf, liftHold } from '../record/work'
import { StorageServiceError } from '../storage/errors'
import { reportCalls } from './calls/call-reports'
import { nextCalls } from './calls/gate'
import { moveExecution } from './calls/ledger'
import type { TurnDraft } from './draft'
import { holdForPause } from './hold'
import { awaitsTools, awaitTypes } from './holds/builds'
import { staysHeld } from './holds/outages'
import { beginTurn, isUnderWay } from './inputs/inbox'
import { rewindFor } from './inputs/rewind'
import { claimLease } from './lease'
import { nextEntry } from './replies/outbox'
import { fireTimers } from './timers'
import { endTurn } from './turns/ending'
import { typesLacking } from './turns/turn-state'
import { noteWakeUp } from './wake-ups'

/** A turn that has lost this many workers in a row is what kills them. */
const MAX_STALLS = 3
/** Time to commit a result before the request returns. */
const MARGIN_MS = 500
/** A tool that states no timeout starts in a request if that has this many times as long left as its calls have taken. */
const QUICK_FACTOR = 8

export interface Budget {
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
  | { do: 'check'; calls: Execution[] }
  | { do: 'tools'; executionIds: string[] }
  | { do: 'think' | 'controls' | 'index' | 'stop' }

/** What a tool's times are kept under. A sub-agent's tool may share its name with another agent's. */
export function timedName({ parent }: Head, toolName: string): string {
  return [...(parent?.path ?? []), toolName].join('/')
}

/** `slowestMs` is the longest of the tool's last few calls, if it has had that many. */
export function mayStart(budget: Budget, now: number, run: RunPlan, slowestMs = Infinity): boolean {
  if (now >= budget.until) return false
  const neededMs = run.untimed ? Math.min(run.timeoutMs, slowestMs * QUICK_FACTOR) : run.timeoutMs
  return !budget.inRequest || run.replay !== 'never' || now + neededMs + MARGIN_MS <= budget.until
}

/** Gives up the lease. Whatever is left to do is then due at once, so a wake-up follows. */
export function handOver(draft: TurnDraft, budget: Budget): Next {
  draft.head.work.lease = undefined
  // The worker that takes over can count on this one, and need not send another before its long work.
  if (budget.wakeUpAt !== undefined) noteWakeUp(draft, budget.wakeUpAt)
  return { do: 'stop' }
}

function rest({ head }: TurnDraft): Next {
  if (owesIndexWrites(head)) return { do: 'index' }
  head.work.lease = undefined
  return { do: 'stop' }
}

/** The notice of a hold is sent before the thread rests. */
function restHeld(draft: TurnDraft): Next {
  const entry = nextEntry(draft)
  return entry ? { do: 'deliver', entry } : rest(draft)
}

/** Starts the calls that have passed the gate in this commit, or has them put through it. */
function startCalls(draft: TurnDraft, calls: Execution[], budget: Budget): Next {
  const { head, now, rules, cleared = [] } = draft
  const fits = ({ run, toolName }: Execution): boolean =>
    mayStart(budget, now, run, rules.controls.toolTimes.slowest(timedName(head, toolName)))
  // A claim comes before anyone is asked, and a card need not wait for the worker.
  if (!calls.every(fits) && !calls.some(({ run }) => run.once && !run.once.claimed)) return handOver(draft, budget)
  if (!calls.every(({ id }) => cleared.includes(id))) return { do: 'check', calls }
  for (const call of calls) moveExecution(draft, call, { status: 'inFlight' })
  return { do: 'tools', executionIds: calls.map(({ id }) => id) }
}

/** Takes the lease, and gives what to do first. */
export function takeThread(draft: TurnDraft, token: string, budget: Budget): Promise<Next | undefined> {
  claimLease(draft, token)
  return advance(draft, budget)
}

/** Gives nothing while executions are in flight: the commit of the last result decides. */
export async function advance(draft: TurnDraft, budget: Budget): Promise<Next | undefined> {
  const { head, now, rules } = draft
  if (executionsIn(head, 'inFlight').length > 0) return undefined
  fireTimers(draft)

  // Before anyone hears that the act has not happened, and asks for it again.
  if (head.ledger.toFree) return { do: 'free', claims: head.ledger.toFree }
  const entry = nextEntry(draft)
  if (entry) return { do: 'deliver', entry }
  if (!hasTurnToRun(head)) return rest(draft)
  // It is ended by the worker, which may have a stream to close, and never has to wait for another.
  if (head.active?.input.stop) return { do: 'think' }
  const lacking = typesLacking(head, rules.types)
  const { paused } = rules.controls
  if (lacking.length > 0) awaitTypes(draft, lacking)
  else if (paused) holdForPause(draft)
  if (lacking.length > 0 || paused) return restHeld(draft)
  if (paused === undefined && holdOf(head, 'paused')) return { do: 'controls' }
  liftHold(head, 'missingTypes', 'paused')
  if (await staysHeld(draft)) return restHeld(draft)
  const answered = budget.waitsFor !== undefined && !isUnderWay(head, budget.waitsFor)
  if (now >= budget.until || answered) return handOver(draft, budget)

  const [input] = head.inbox.waiting
  if (input && !head.active) await rewindFor(draft, input)
  const active = head.active ?? (input && (await beginTurn(draft, input)))
  if (!active) return rest(draft)
  if (active.input.stop) return advance(draft, budget)
  if (active.stalls > MAX_STALLS && active.status !== 'prepared') {
    await endTurn(draft, {
      kind: 'failed',
      code: 'worker_lost',
      detail: `${active.stalls} workers in a row stopped during this turn.`,
    })
    return advance(draft, budget)
  }

  const pending = nextCalls(head)
  if (awaitsTools(draft, pending)) return rest(draft)
  liftHold(head, 'otherBuild')
  if (pending.length > 0) return paused === undefined ? { do: 'controls' } : startCalls(draft, pending, budget)
  try {
    await reportCalls(draft, active)
  } catch (error) {
    if (error instanceof StorageServiceError) throw error
    await endTurn(draft, { kind: 'failed', code: errorCode(error), detail: messageOf(error) })
    return advance(draft, budget)
  }
  return { do: 'think' }
}
