// A parent and its sub-agent send each other thread messages through their outboxes, so that no crash can lose one.
import type { Call, ChildReport, Head, Reply } from '../../record/head'
import { childIdFor } from '../../record/names'
import { unknownIn } from '../calls/doubts'
import type { TurnDraft } from '../draft'
import { postToThread } from '../replies/outbox'

/** Whether the parent wants no answer from this sub-agent any more, or the task has been cancelled. */
export const isDismissed = ({ parent, task }: Head): boolean =>
  parent?.ended === 'dismissed' || task?.ending !== undefined

/** Each report but the answer says which of the sub-agent's calls are unknown. */
export function postReport(draft: TurnDraft, report: Omit<ChildReport, 'number'>, cards: Reply[] = []): void {
  const { head, items } = draft
  const { parent } = head
  if (!parent) return
  parent.reports = (parent.reports ?? 0) + 1
  const doubts = report.outcome ? undefined : unknownIn(head)
  const numbered = items.keep({ ...report, number: parent.reports, doubts, origins: head.history.origins })
  postToThread(draft, { destination: parent.threadId, report: numbered }, cards)
}

/** Dismisses the sub-agent of a call that has ended without its answer. */
export function postDismissal(draft: TurnDraft, call: Call): void {
  if (call.kind !== 'child' || call.answered || call.attempts === 0) return
  postToThread(draft, { destination: childIdFor(draft.id, call.id) })
}
