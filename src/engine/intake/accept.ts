// The start of a turn's life: one commit, a wake-up, and as much of the work as the request has time for.
import { errorCode } from '../../errors'
import { takeThread, type Budget } from '../../protocol/advance'
import { decide } from '../../protocol/approvals'
import type { TurnDraft } from '../../protocol/draft'
import { acceptInput } from '../../protocol/inbox'
import { isLeased, isSuspect } from '../../protocol/lease'
import { interruptFor } from '../../protocol/stop'
import { ThreadError } from '../../record/errors'
import type { Input } from '../../record/head'
import { listUnderOwner } from '../../record/index-writes'
import { inputKey } from '../../record/names'
import { readLog } from '../../record/segment-log'
import type { Thread } from '../../record/thread'
import { dueAt } from '../../record/work'
import type { Receipt, Submission } from '../engine-api'
import { LeasedRun } from '../leased-run'
import { commit, type Services } from '../services'
import { currentTraceparent, inSpan } from '../telemetry'
import { ensureWakeUps, sendWakeUp } from '../wake-ups'

export interface Accepted {
  receipt: Receipt
  thread: Thread
  /** Ends when this request's own run does, if it has one. Never rejects. */
  working: Promise<void>
}

export function keyFor({ ids }: Services, { id }: Submission): string {
  return inputKey(id ?? ids.next(32))
}

async function applyDecisions(draft: TurnDraft, input: Input, decisions: Submission['decisions'] = []): Promise<void> {
  if (decisions.length === 0) return
  input.executions = decisions.map(({ executionId }) => executionId)
  for (const { executionId, approved } of decisions) {
    const { changed } = await decide(draft, executionId, approved, input.user ?? 'operator')
    if (!changed) throw new ThreadError('approval_already_decided', 'This request was decided before, or has expired.')
  }
}

/** An instance that did not run the thread's last turn loads what the model needs while its commit is on the way. */
function prepareForModel(services: Services, { head, items }: Thread): void {
  if (!services.agent.hosted) services.loadModel()
  readLog(items, head.history.log).catch(() => undefined)
}

/** Resolves only when the commit, a wake-up and the owner's index entry all stand. `waits` is for a caller who takes the answer itself. */
export function accept(
  services: Services,
  submission: Submission,
  { key, until, waits }: { key: string; until: number; waits: boolean },
): Promise<Accepted> {
  const { clock, ids, log, leaseMs } = services
  const { threadId } = submission
  const token = ids.next(12)
  const budget: Budget = { until, inRequest: true, waitsFor: waits ? key : undefined }

  return inSpan('accept', { 'turnkeep.thread_id': threadId }, async () => {
    const fields = { key, deadline: waits ? until : undefined, traceparent: currentTraceparent() }
    const knownRevision = services.records.cached(threadId)?.head.version.revision
    const { value, thread } = await commit(services, threadId, async (draft) => {
      const { head, now } = draft
      const input = await acceptInput(draft, submission, fields)
      if (input) await applyDecisions(draft, input, submission.decisions)
      if (input && services.agent.whenBusy === 'interrupt') await interruptFor(draft, input)
      const ordinal = input && head.inbox.accepted
      const runs =
        now < until &&
        !isLeased(head, now) &&
        !isSuspect(head, now) &&
        (input !== undefined || (dueAt(head) ?? Infinity) <= now)
      if (!runs) return { ordinal }
      if (head.version.revision !== knownRevision && !services.agent.onMessage) prepareForModel(services, draft)
      return { ordinal, runs, first: await takeThread(draft, token, budget) }
    })

    const working = value.runs
      ? new LeasedRun(services, token, budget, thread)
          .work(value.first)
          .catch((error: unknown) => log('error', 'run.interrupted', { threadId, error: errorCode(error) }))
      : Promise.resolve()
    // For a duplicate too: its first delivery may have died between the commit and the wake-up.
    const input = value.ordinal
    if (!value.runs) await ensureWakeUps(services, thread, { known: [], input })
    else if (dueAt(thread.head) !== undefined) {
      budget.wakeUpAt = await sendWakeUp(services, threadId, clock.now() + leaseMs, input)
    }
    await listUnderOwner(services.records.storage, thread)
    return { receipt: { key, duplicate: value.ordinal === undefined }, thread, working }
  })
}
