import type { TurnDraft } from '../engine/services'
import { executionTimer } from '../record/work'
import { recordDecision } from './approvals'
import { withdraw } from './inbox'
import { announce, settle } from './ledger'

/** Does whatever has fallen due. A timer is only a time in the head, so it can be any distance away. */
export function fireTimers(draft: TurnDraft): void {
  const { head, now } = draft
  withdraw(draft, ({ deadline = Infinity }) => deadline <= now)

  head.inbox.push(...head.reminders.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at))
  head.reminders = head.reminders.filter(({ at }) => at > now)

  for (const execution of head.executions) {
    if ((executionTimer(execution) ?? Infinity) > now) continue
    if (!execution.waiting) {
      recordDecision(draft, execution, 'expired')
    } else if (execution.waiting.for === 'operation') {
      execution.waiting.overdue = true
      draft.report('operation.overdue', { executionId: execution.id, toolName: execution.toolName })
    } else {
      settle(draft, execution, {
        status: 'failed',
        error: 'The user did not sign in in time, so the tool did not run.',
      })
      announce(draft, execution)
    }
  }
}
