// How a turn ends when it cannot be answered: the user is told, and the model still learns what its tools did.
import { findExecution } from '../../record/executions'
import type { ActiveTurn, Execution, StoredExecution } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import { addEvent } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import { reportCalls } from '../calls/call-reports'
import { mayHaveActed } from '../calls/effects'
import { announce, asksSomeone, executionsOfTurn, isInDoubt } from '../calls/ledger'
import { activeTurn, type TurnDraft } from '../draft'
import { abandonPending, addTextEvents, finishTurn } from './finish'
import { notice, shorten, turnMessages } from './prompt'

export interface Failure {
  code: string
  /** For the operator. */
  detail: string
  /** The step that a handler could not go on without. */
  unknownStep?: string
  /** Of the model call that failed. */
  durationMs?: number
}

const EXPLANATIONS: Record<string, string> = {
  model_filtered: 'I cannot help with that, because the content filter stopped it.',
  model_unavailable: 'I could not reach the language model. Please try again in a moment.',
  budget_exhausted: 'I could not do something that was due, because the allowance was used up.',
  model_empty: 'The language model gave no answer.',
  model_overflow: 'That was too long for the language model. Please try something shorter.',
  model_unsupported_file: 'The language model cannot read that type of file.',
  reply_withheld: 'I cannot give you that answer.',
  step_limit: 'I stopped because this took more steps than one turn allows.',
  step_outcome_unknown:
    'I was interrupted, and I do not know whether that took effect. Please check before trying again.',
}

/** For the user, who is never shown the failure's own text. */
export const explanationOf = (code: string): string =>
  EXPLANATIONS[code] ?? 'Something went wrong, and I could not finish that.'

/** After these the turn's messages are sound. After any other, they may be what made it fail. */
const KEEPS_MESSAGES = new Set(['model_unavailable', 'model_empty', 'step_limit', 'output_invalid', 'reply_withheld'])

const EFFECTS: Partial<Record<StoredExecution['status'], string>> = {
  completed: 'did complete.',
  waiting: 'is still in progress.',
  unknown: 'may have taken effect. Please check before trying again.',
}

const CHILD_FAILED = 'did not finish, and may have done part of its work. Please check before trying again.'

/** Told only of the failure, the user would ask for the same thing again. */
function effectsIn(executions: Execution[], { input }: ActiveTurn): string {
  const lines = executions.flatMap((execution) => {
    const { id, toolName, displayName = toolName, status, run } = execution
    if (isInDoubt(execution)) return `"${displayName}" ${EFFECTS.unknown}`
    const matters = mayHaveActed(execution) || input.executions?.includes(id)
    const effect = status === 'failed' && run.child && run.attempts > 0 ? CHILD_FAILED : EFFECTS[status]
    return matters && effect && !asksSomeone(execution) ? `"${displayName}" ${effect}` : []
  })
  return shorten([...new Set(lines)].join(' '), 2000)
}

/** For the user, when the model will not tell them. */
export async function effectsOfTurn(draft: TurnDraft): Promise<string> {
  const active = activeTurn(draft)
  return effectsIn(await executionsOfTurn(draft, active), active)
}

/** The model must remember what its tools did, or it would do it again. */
async function traceOfTools(
  draft: TurnDraft,
  active: ActiveTurn,
  code: string,
  ran: Execution[],
): Promise<DatedMessage[]> {
  if (ran.length === 0) return []
  if (KEEPS_MESSAGES.has(code)) {
    await reportCalls(draft, active)
    return [...(await turnMessages(draft, active)), { data: notice('That turn ended before you could answer.') }]
  }
  return leftOut('failed', ran)
}

/** Stands in the history for a turn whose own messages cannot. */
export function leftOut(how: 'failed' | 'was stopped', executions: StoredExecution[]): DatedMessage[] {
  const calls = shorten(executions.map(({ toolName, status }) => `${toolName} (${status})`).join(', '), 2000)
  const trace = calls && ` Its tool calls stand as follows: ${calls}.`
  return [{ data: notice(`A turn ${how} and is left out here.${trace}`) }]
}

export async function failTurn(draft: TurnDraft, { code, detail, unknownStep, durationMs }: Failure): Promise<void> {
  const active = activeTurn(draft)
  const { turn } = active
  const reference = turnReference(draft.id, turn)
  abandonPending(draft)
  const executions = await executionsOfTurn(draft, active)
  const explanation = explanationOf(code)
  const others = executions.filter(({ id }) => id !== unknownStep)
  const text = [explanation, effectsIn(others, active), `Reference: ${reference}`].filter(Boolean).join(' ')
  addEvent(draft, turn, { type: 'error', code, message: detail, reference, durationMs })
  addTextEvents(draft, [text])
  draft.report('turn.failed', { turn, code, reference })
  const calls = executions.filter(({ run }) => !run.step)
  const messages = await traceOfTools(draft, active, code, calls)
  await finishTurn(draft, { replies: [{ kind: 'text', text }], messages }, true)

  // A child answers only once nothing is unknown, so there each such step must bring the handler back.
  const awaited = executions.filter(
    ({ id, status }) => id === unknownStep || (draft.head.parent && status === 'unknown'),
  )
  for (const { id } of awaited) {
    const step = await findExecution(draft, id)
    if (!step?.run?.step) continue
    step.run.step.endedTurn = true
    // Its outcome may have arrived since the handler was told that it was unknown.
    if (step.status !== 'unknown') announce(draft, step)
  }
}
