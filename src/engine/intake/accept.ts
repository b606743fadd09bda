// The start of a turn's life: one commit, a wake-up, and as much of the work as the request has time for.
import { type Budget } from '../../protocol/advance'
import { decide } from '../../protocol/calls/approvals'
import type { TurnDraft } from '../../protocol/draft'
import { heedDuringHold } from '../../protocol/hold'
import { isGuest } from '../../protocol/inputs/address'
import { acceptInput } from '../../protocol/inputs/inbox'
import { acceptReplacement } from '../../protocol/inputs/rewind'
import { interruptFor } from '../../protocol/turns/stop'
import { ThreadError } from '../../record/errors'
import type { Input } from '../../record/head'
import { listUnderOwner } from '../../record/indexes/index-writes'
import { inputKey } from '../../record/names'
import type { Thread } from '../../record/thread'
import { noteAliases } from '../../threads/people/aliases'
import { decideThroughParent } from '../children/decisions'
import type { Receipt, Submission } from '../engine-api'
import { keepFiles, takeOutFiles } from '../files/given-files'
import { type Services } from '../services'
import { currentTraceparent, inSpan } from '../telemetry'
import { commitAndRun } from './run-here'

interface Accepted {
  receipt: Receipt
  thread: Thread
  /** Ends when this request's own run does, if it has one. Never rejects. */
  working: Promise<void>
}

export function keyFor({ ids }: Services, { id }: Submission): string {
  return inputKey(id ?? ids.next(32))
}

async function applyDecisions(
  services: Services,
  draft: TurnDraft,
  input: Input,
  decisions: Submission['decisions'] = [],
): Promise<void> {
  if (decisions.length === 0) return
  input.executions = decisions.map(({ executionId }) => executionId)
  for (const { executionId, approved } of decisions) {
    const { changed } =
      (await decideThroughParent(services, draft, input, { executionId, approved })) ??
      (await decide(draft, executionId, approved, input.user ?? 'operator'))
    if (!changed) throw new ThreadError('approval_already_decided', 'This request was decided before, or has expired.')
  }
}

/** Resolves only when the commit, a wake-up and what finds the sender's data all stand. `waits` is for a caller who takes the answer itself. */
export function accept(
  services: Services,
  submission: Submission,
  { key, until, waits }: { key: string; until: number; waits: boolean },
): Promise<Accepted> {
  const { threadId } = submission
  const budget: Budget = { until, inRequest: true, waitsFor: waits ? key : undefined }
  services.controls.meter.prepare(submission.user)

  return inSpan('accept', { 'turnkeep.thread_id': threadId }, async () => {
    const { body, parts } = takeOutFiles(submission.body)
    const fields = { key, deadline: waits ? until : undefined, traceparent: currentTraceparent() }
    const { ordinal, thread, working } = await commitAndRun(services, threadId, budget, async (draft) => {
      const input = await acceptInput(draft, { ...submission, body }, fields)
      if (!input) return {}
      if (parts.length > 0) input.files = await keepFiles(draft, parts, submission.replaces)
      await applyDecisions(services, draft, input, submission.decisions)
      if (submission.replaces) await acceptReplacement(draft, input, submission.replaces)
      await heedDuringHold(draft, input)
      if (services.agent.whenBusy === 'interrupt') await interruptFor(draft, input)
      return { ordinal: draft.head.inbox.accepted }
    })
    await listUnderOwner(services.records.storage, thread)
    if (isGuest(thread.head, submission.user))
      await noteAliases(services.records.storage, submission.user, thread.head.chat.conversation?.channelId)
    return { receipt: { key, duplicate: ordinal === undefined }, thread, working }
  })
}
