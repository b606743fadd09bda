import { executionsIn } from '../record/executions'
import type { Execution } from '../record/head'
import { executionTimer } from '../record/work'
import { recordDecision } from './calls/approvals'
import { abandon, announce } from './calls/ledger'
import type { TurnDraft } from './draft'
import { withdraw } from './inputs/inbox'

/** Does whatever has fallen due. A timer is only a time in the head, so it can be any distance away. */
export function fireTimers(draft: TurnDraft): void {
  const { head, now } = draft
  withdraw(draft, ({ deadline = Infinity }) => deadline <= now)

  head.inbox.waiting.push(...head.inbox.reminders.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at))
  head.inbox.reminders = head.inbox.reminders.filter(({ at }) => at > now)

  const isDue = (execution: Execution): boolean => (executionTimer(execution) ?? Infinity) <= now
  for (const execution of executionsIn(head, 'awaitingApproval').filter(isDue))
    recordDecision(draft, execution, 'expired')
  for (const execution of executionsIn(head, 'waiting').filter(isDue)) {
    if (execution.waiting.for === 'operation') {
      execution.waiting.overdue = true
      draft.report('operation.overdue', { executionId: execution.id, toolName: execution.toolName })
    } else {
      abandon(draft, execution, 'The user did not sign in in time, so the tool did not run.')
      announce(draft, execution)
    }
  }
}
