// How a stopped turn ends, once none of its calls is in flight: what did not run never will, and what did is told.
import { UnsavableValueError } from '../../record/errors'
import { hasStatus } from '../../record/executions'
import type { ActiveTurn, Execution, Input, Reply, StoredExecution } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import type { ExecutionStatus } from '../../record/views'
import { holdOf } from '../../record/work'
import { reportCalls } from '../calls/call-reports'
import { mayHaveActed } from '../calls/effects'
import { abandon, asksSomeone, executionsOfTurn, isInDoubt, isOfActiveTurn } from '../calls/ledger'
import { activeTurn, type TurnChange, type TurnDraft } from '../draft'
import { commandIn } from '../inputs/commands'
import { leftOut } from './failure'
import { abandonPending, addTextEvents, finishTurn } from './finish'
import { notice, shorten, turnMessages } from './prompt'

export const CHILD_STOPPED = 'The sub-agent was stopped before it had answered.'

const OUTCOMES: Partial<Record<ExecutionStatus, string>> = {
  completed: 'had already begun, and it completed.',
  failed: 'had already begun, and it failed.',
  waiting: 'had already begun, and is still in progress.',
  unknown: 'had already begun, and I do not know whether it took effect. Please check before trying again.',
}

function outcomeOf(execution: Execution): string {
  const { toolName, displayName = toolName, status } = execution
  return `"${displayName}" ${(!isInDoubt(execution) && OUTCOMES[status]) || OUTCOMES.unknown}`
}

/** Tools' results are written for the model, and may hold what the user must not see. So only the outcome is told. */
function outcomesOf({ head }: TurnDraft, { input }: ActiveTurn, executions: Execution[]): string[] {
  const lines = executions.flatMap((execution) => {
    const { id, toolName, displayName = toolName, run } = execution
    const isNews = input.executions?.includes(id)
    // The child itself tells of whatever it had begun.
    if (run.child && !run.child.answered) return []
    if (!isInDoubt(execution) && (run.attempts === 0 || asksSomeone(execution)))
      return isNews ? `"${displayName}" did not run.` : []
    // What the model has heard of, it can tell in the answer that follows.
    const isLeftToModel = input.stop === 'interrupt' && !isOfActiveTurn(head, execution)
    if (!isNews && (!mayHaveActed(execution) || isLeftToModel)) return []
    return outcomeOf(execution)
  })
  return [...new Set(lines)]
}

/** `beforeTurn` may have refused the message. So it is left out, or goes on to the message that interrupted it. */
function withoutMessage({ head }: TurnDraft, { stop, user, body, files, unscreened = [] }: Input): DatedMessage[] {
  const next = head.inbox.waiting.find(
    (one) => one.user?.id === user?.id && (one.fragments || one.stop === 'interrupt'),
  )
  if (stop !== 'interrupt' || !next) return leftOut('was stopped', [])
  next.unscreened = [...unscreened, { body, files }]
  return []
}

async function historyOf(
  draft: TurnDraft,
  active: ActiveTurn,
  withdrawn: Execution[],
  isScreened: boolean,
): Promise<DatedMessage[]> {
  const { input } = active
  if (draft.rules.hosted || input.kind === 'say' || input.kind === 'activity') return []
  if (commandIn(draft.rules, input, await draft.items.load(input.body))) return []
  const isNew = input.kind === 'message' && !input.executions && active.modelSteps === 0
  if (draft.rules.hasBeforeTurn && isNew && !isScreened) return withoutMessage(draft, input)
  try {
    await reportCalls(draft, active)
  } catch (error) {
    // A stopped turn has no other way to end.
    if (!(error instanceof UnsavableValueError)) throw error
    return leftOut('was stopped', await executionsOfTurn(draft, active))
  }
  const namesOf = (calls: Execution[]): string => shorten(calls.map(({ toolName }) => toolName).join(', '), 2000)
  const [notRun, unknown] = [withdrawn.filter((call) => !isInDoubt(call)), withdrawn.filter(isInDoubt)].map(namesOf)
  const lines = [
    input.stop === 'interrupt'
      ? 'The user stopped this turn by writing again. Answer their messages together.'
      : 'The user stopped this turn before you had answered. Do not take it up again unless they ask.',
    notRun && `These calls were withdrawn, and will not run: ${notRun}.`,
    unknown && `These calls were interrupted, and may or may not have taken effect: ${unknown}.`,
  ]
  return [...(await turnMessages(draft, active)), { data: notice(lines.filter(Boolean).join(' ')) }]
}

/** For a stop that came after the turns of these executions had finished. */
export function effectsOf(executions: StoredExecution[]): string[] {
  const lines = executions.flatMap((call) => (call.run && mayHaveActed(call) ? outcomeOf(call) : []))
  return [...new Set(lines)]
}

/** `isScreened` if the caller knows that `beforeTurn` has let the turn's message through. */
export async function endStoppedTurn(draft: TurnDraft, isScreened = false): Promise<void> {
  const active = activeTurn(draft)
  abandonPending(draft)
  const executions = await executionsOfTurn(draft, active)
  const outcomes = outcomesOf(draft, active, executions)
  // Cards leave when their turn ends, so nobody has seen these.
  active.cards = []
  const withdrawn = executions.filter((one) => asksSomeone(one) || (one.run.child && hasStatus(one, 'waiting')))
  for (const execution of withdrawn)
    abandon(draft, execution, execution.run.child ? CHILD_STOPPED : 'It did not run: the turn was stopped.')

  // Someone who stopped a turn themselves needs no word of that alone, but an open stream needs one to end it,
  // and so does the promise of a delayed answer.
  const isPromised = holdOf(draft.head, 'model')?.notified && active.input.stop === 'user'
  const speaks = outcomes.length > 0 || active.stream !== undefined || isPromised || active.input.stop === 'operator'
  const text = speaks ? ['Stopped.', ...outcomes].join(' ') : ''
  const replies: Reply[] = speaks ? [{ kind: 'text', text }] : []
  addTextEvents(draft, [text])
  await finishTurn(draft, { replies, messages: await historyOf(draft, active, withdrawn, isScreened) })
}

/** For the commit of what the agent has decided. A stop that got in first wins, though this worker had not heard of it. */
export function unlessStopped(change: TurnChange<unknown>, isScreened = false): TurnChange<unknown> {
  return (draft) => (activeTurn(draft).input.stop ? endStoppedTurn(draft, isScreened) : change(draft))
}
