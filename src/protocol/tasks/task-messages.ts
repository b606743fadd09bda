// What the rules for calls and waits ask of a task: that its workflow runs again, or that it is cancelled.
import { isOpenTask } from '../../record/tasks'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { post } from '../replies/outbox'

/** Has the workflow run again from its start. A running turn sees for itself, and its end looks for what it missed. */
export function queueRun(draft: TurnDraft, text: string): void {
  const { head } = draft
  const inputs = [head.active?.input, ...head.inbox.waiting]
  if (!isOpenTask(head) || inputs.some((input) => input?.kind === 'activity')) return
  head.inbox.waiting.push(ownInput(draft, { text }, { kind: 'activity', user: head.task?.user }))
}

/** From the thread whose call began the task. */
export function postCancellation(draft: TurnDraft, taskId: string): void {
  post(draft, draft.head.journal.lastTurn, [], { kind: 'threadMessage', destination: taskId, task: 'cancel' })
}
