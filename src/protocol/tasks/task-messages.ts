import { isOpenTask } from '../../record/tasks'
import { inputsOf } from '../../record/work'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { freeTimers } from '../wake-ups'

/** Has the workflow run again from its start. A running turn sees for itself, and its end looks for what it missed. */
export function queueRun(draft: TurnDraft, text: string): void {
  const { head } = draft
  if (!isOpenTask(head) || inputsOf(head).some(({ kind }) => kind === 'activity')) return
  freeTimers(head)
  head.inbox.waiting.push(ownInput(draft, { text }, { kind: 'activity', user: head.task?.user }))
}
