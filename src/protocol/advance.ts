// After each change by the holder of the lease, and in the same commit, the thread moves on as far as rules alone
// can take it. That is why a step costs one write and not three.
import type { TurnDraft } from '../engine/services'
import { errorCode, messageOf } from '../errors'
import { openExecution } from '../record/executions'
import type { ActiveTurn, Parcel, StoredExecution } from '../record/head'
import { owesIndexWrites } from '../record/index-keys'
import { turnReference } from '../record/names'
import { hasTurnToRun } from '../record/work'
import { StorageServiceError } from '../storage/errors'
import { failTurn } from './finish'
import { beginTurn, isUnderWay } from './inbox'
import { inFlight, moveTo } from './ledger'
import { post } from './outbox'
import { reportCalls } from './prompt'
import { fireTimers } from './timers'
import { patchState, typesLacking } from './turn-state'
import { noteWakeUp } from './wake-ups'

/** A turn that has lost this many workers in a row is what kills them. */
const MAX_STALLS = 3
const BLOCKED_RETRY_MS = 60_000
/** Time to commit a result before the request returns. */
const MARGIN_MS = 500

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
  { do: 'deliver'; parcel: Parcel } | { do: 'tools'; executionIds: string[] } | { do: 'think' | 'index' | 'stop' }

export function mayStart(budget: Budget, now: number, run: StoredExecution['run']): boolean {
  if (now >= budget.until) return false
  return !budget.inRequest || run?.replay === 'safe' || now + (run?.timeoutMs ?? 0) + MARGIN_MS <= budget.until
}

/** Gives up the lease. Whatever is left to do is then due at once, so a wake-up follows. */
export function handOver(draft: TurnDraft, budget: Budget): Next {
  draft.head.lease = undefined
  // The worker that takes over can count on this one, and need not send another before its long work.
  if (budget.wakeUpAt !== undefined) noteWakeUp(draft, budget.wakeUpAt)
  return { do: 'stop' }
}

function rest({ head }: TurnDraft): Next {
  if (owesIndexWrites(head)) return { do: 'index' }
  head.lease = undefined
  return { do: 'stop' }
}

/** Inputs wait, and nothing is overwritten, until a build that has the types takes the thread. */
function block(draft: TurnDraft, missingTypes: string[]): boolean {
  const { head, now } = draft
  const { since = now, told } = head.blocked ?? {}
  const tell = !told && head.address !== undefined && head.inbox.some(({ deadline }) => deadline === undefined)
  head.blocked = { missingTypes, since, retryAt: now + BLOCKED_RETRY_MS, told: told ?? (tell || undefined) }
  draft.report('thread.blocked', { checkpointId: head.checkpoint?.id, missingTypes })
  const text = `I cannot open this conversation just now. Your message is kept, and I will answer it once that is mended. Reference: ${turnReference(draft.id, head.lastTurn)}`
  if (tell) post(draft, [{ kind: 'text', text }], { turn: head.lastTurn })
  return tell
}

function pendingCalls({ head }: TurnDraft, { calls }: ActiveTurn): StoredExecution[] {
  return calls
    .flatMap(({ executionId }) => openExecution(head, executionId) ?? [])
    .filter((e) => e.status === 'pending')
}

/** Gives nothing while executions are in flight: the commit of the last result decides. */
export async function advance(draft: TurnDraft, budget: Budget): Promise<Next | undefined> {
  const { head, now, rules } = draft
  if (inFlight(head).length > 0) return undefined
  fireTimers(draft)

  const [parcel] = head.outbox
  if (parcel && (parcel.notBefore ?? 0) <= now) return { do: 'deliver', parcel }
  if (!hasTurnToRun(head)) return rest(draft)
  const lacking = typesLacking(head, rules.types)
  if (lacking.length > 0) return block(draft, lacking) ? advance(draft, budget) : rest(draft)
  head.blocked = undefined
  const answered = budget.waitsFor !== undefined && !isUnderWay(head, budget.waitsFor)
  if (now >= budget.until || answered) return handOver(draft, budget)

  const [input] = head.inbox
  const active = head.active ?? (input && (await beginTurn(draft, input)))
  if (!active) return rest(draft)
  if (active.stalls > MAX_STALLS && !active.prepared) {
    await failTurn(draft, {
      code: 'worker_lost',
      detail: `${active.stalls} workers in a row stopped during this turn.`,
    })
    return advance(draft, budget)
  }

  const pending = pendingCalls(draft, active)
  if (pending.length > 0) {
    if (!pending.every(({ run }) => mayStart(budget, now, run))) return handOver(draft, budget)
    for (const execution of pending) moveTo(draft, execution, 'inFlight')
    return { do: 'tools', executionIds: pending.map(({ id }) => id) }
  }
  try {
    if (active.input.patch) await patchState(draft, active.input.patch)
    active.input.patch = undefined
    await reportCalls(draft, active)
  } catch (error) {
    if (error instanceof StorageServiceError) throw error
    await failTurn(draft, { code: errorCode(error), detail: messageOf(error) })
    return advance(draft, budget)
  }
  return { do: 'think' }
}
