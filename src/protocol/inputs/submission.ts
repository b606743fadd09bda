// All that one submission does to a thread: its input, its files, its decisions, and its effect on the running turn.
import { hasStatus } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Call, Head, Input, StoredFile } from '../../record/head'
import { findRecord } from '../../record/logs/journal'
import { digest } from '../../record/names'
import { noteUnlinked } from '../../record/thread'
import { assertMayDecide, decide } from '../calls/approvals'
import { decideForChild, findAsk } from '../children/parent'
import type { TurnDraft } from '../draft'
import { heedDuringHold } from '../hold'
import { interruptFor } from '../turns/stop'
import { acceptInput, type Submission } from './inbox'
import { acceptReplacement } from './rewind'

/** A sub-agent's request for approval that a submission decides, as it was read before the commit. */
export interface ChildRequest {
  head: Head
  asked?: Call
}

interface Arrival {
  fields: Pick<Input, 'key' | 'deadline' | 'traceparent'>
  /** The files that were taken out of its messages. `data` is base64. */
  files: { mediaType: string; data: string; filename?: string }[]
  interrupts: boolean
  childRequests?: ChildRequest[]
}

/** Gives the `ordinal` of the input among all that the thread has accepted. A duplicate has none. */
export async function acceptSubmission(
  draft: TurnDraft,
  submission: Submission,
  { fields, files, interrupts, childRequests = [] }: Arrival,
): Promise<{ ordinal?: number }> {
  const { decisions = [], replaces } = submission
  const input = await acceptInput(draft, submission, fields)
  if (!input) return {}
  if (files.length > 0) input.files = await keepGivenFiles(draft, files, replaces)
  if (decisions.length > 0) input.executions = decisions.map(({ executionId }) => executionId)
  for (const decision of decisions) {
    if (await applyDecision(draft, input, decision, childRequests)) continue
    throw new ThreadError('approval_already_decided', 'This request was decided before, or has expired.')
  }
  if (replaces && input.kind === 'message') await acceptReplacement(draft, input, replaces)
  await heedDuringHold(draft, input)
  if (interrupts) await interruptFor(draft, input)
  return { ordinal: draft.head.inbox.accepted }
}

/** A message that is regenerated or edited brings its files again, and links those that are stored already. */
async function keepGivenFiles(draft: TurnDraft, files: Arrival['files'], replaces?: string): Promise<StoredFile[]> {
  const { active } = draft.head
  const isFinished = replaces !== undefined && replaces !== active?.input.key
  const replaced = isFinished
    ? (await findRecord(draft, 'turn', ({ input }) => input === replaces))?.data
    : active?.input
  // An input that is withdrawn leaves its files unlinked.
  noteUnlinked(draft)
  return files.map(({ mediaType: contentType, filename, data }) => {
    const hash = digest(data, 22, 'base64url')
    const kept = replaced?.files?.find((file) => file.hash === hash)?.data ?? draft.items.keep(data)
    return { name: filename?.slice(0, 200), contentType, size: Buffer.byteLength(data, 'base64'), hash, data: kept }
  })
}

/** Gives false if the request has ended. A child judges a decision again, but only here can the caller be refused. */
async function applyDecision(
  draft: TurnDraft,
  input: Input,
  { executionId, approved }: { executionId: string; approved: boolean },
  childRequests: ChildRequest[],
): Promise<boolean> {
  const found = findAsk(draft.head, executionId)
  if (!found) return (await decide(draft, executionId, approved, input.user ?? 'operator')).changed
  const child = childRequests.find(({ asked }) => asked?.id === executionId)
  if (!child || found.ask.approved !== undefined) return false
  const { asked } = child
  if (!hasStatus(asked, 'awaitingApproval') || asked.approval.expiresAt <= draft.now) return false
  assertMayDecide(child.head, asked, approved, input.user ?? 'operator')
  decideForChild(draft, input, found.call, found.ask, approved)
  return true
}
