// A parent and its child tell each other things through their outboxes, so that no crash can lose a word.
import { childIdFor } from '../../record/children'
import type { ChildReport, Execution, Head, Letter, Reply } from '../../record/head'
import type { TurnDraft } from '../draft'

/** The parent wants no answer from this sub-agent any more. */
export const isDismissed = ({ parent }: Head): boolean => parent?.ended === 'dismissed'

function post({ head, items, ids, now }: TurnDraft, letter: Letter, cards: Reply[]): void {
  const start = { status: 'queued', reply: 0, part: 0, turn: head.journal.lastTurn } as const
  head.outbox.unsent.push({ id: ids.next(10), at: now, replies: items.keep(cards), ...start, letter })
}

export function postReport(draft: TurnDraft, report: Omit<ChildReport, 'number'>, cards: Reply[]): void {
  const { parent } = draft.head
  if (!parent) return
  parent.reports = (parent.reports ?? 0) + 1
  post(draft, { threadId: parent.threadId, report: draft.items.keep({ ...report, number: parent.reports }) }, cards)
}

/** For a call that has ended without its child's answer. */
export function postDismissal(draft: TurnDraft, { id, run }: Execution): void {
  if (run.child && !run.child.answered && run.attempts > 0) post(draft, { threadId: childIdFor(draft.id, id) }, [])
}
