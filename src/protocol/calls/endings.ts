// How one attempt at a side effect, a tool's or a step's, is recorded once it has ended.
import { executionsIn, hasStatus, keepResult, openExecution } from '../../record/executions'
import type { ActiveTurn, Execution, Payload, Reply } from '../../record/head'
import { keepState, type EncodedState } from '../../record/state/checkpoints'
import { liftHold } from '../../record/work'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { refuseCall, type Obstacle } from './gate'
import {
  abandon,
  announce,
  endWithEarlyOutcome,
  isOfActiveTurn,
  moveExecution,
  runAgain,
  uncountAttempt,
} from './ledger'

const SAFE_ATTEMPTS = 3
const SIGN_IN_MS = 15 * 60_000
/** A sub-agent that has not answered by then counts as overdue. */
export const CHILD_DUE_MS = 7 * 86_400_000

export interface Effects {
  patch?: EncodedState | undefined
  reminders?: { at: number; kind: 'prompt' | 'say'; text: string }[]
}

/** `personal` is that of `RunPlan`. */
export type Ending = { personal?: true } & (
  | ({
      kind: 'returned'
      result?: unknown
      typed?: EncodedState | undefined
      modelOutput?: unknown
      note?: string
    } & Effects)
  | ({ kind: 'inProgress'; result: unknown; dueInMs: number } & Effects)
  /** `sentTo` is the thread of the user's own chat, if the card cannot go where they asked. */
  | { kind: 'signIn'; connection: string; card: object; sentTo?: string }
  /** It says that it had no effect. A step also keeps what it has `thrown`. */
  | { kind: 'threw'; error: string; thrown?: EncodedState }
  /** It certainly had no effect, and no earlier attempt had. */
  | { kind: 'refused'; error: string }
  /** Its answer was lost, or its time ran out, so the effect may or may not have happened. */
  | { kind: 'lost'; error: string; thrown?: EncodedState }
  /** It was stopped between the commit that started it and the call of the tool. */
  | ({ kind: 'notRun' } & Obstacle)
)

export const CHILD_GOES_ON: Ending = { kind: 'inProgress', result: undefined, dueInMs: CHILD_DUE_MS }

/** After an attempt whose end was not seen, a later error does not prove that nothing happened. */
function leavesDoubt({ run }: Execution, { kind }: Ending): boolean {
  if (run.replay === 'readOnly' || run.child) return false
  return kind === 'lost' || (kind === 'threw' && run.inDoubt === true)
}

/** Whether a call that started like this, and ended like that, gets another attempt under the same key. */
export function isTriedAgain(started: Execution, ending: Ending): boolean {
  return leavesDoubt(started, ending) && started.run.replay === 'safe' && started.run.attempts < SAFE_ATTEMPTS
}

type SignIn = Extract<Ending, { kind: 'signIn' }>

function signInCards(
  { items }: TurnDraft,
  { id, requestedBy: user }: Execution,
  { card, sentTo }: SignIn,
): ActiveTurn['cards'] {
  const reply = items.keep<Reply>({ kind: 'activity', activity: card, asks: true })
  if (sentTo === undefined) return [{ reply }]
  const activity = { type: 'message', text: 'Please sign in. I have sent you a card in our own chat.' }
  const to = user && { id: user.id, name: user.name }
  return [
    { reply, approvers: { threadIds: [sentTo], executionId: id } },
    { reply: items.keep({ kind: 'activity', activity, to, mentions: true, asks: true }) },
  ]
}

function askToSignIn(draft: TurnDraft, execution: Execution, signIn: SignIn): void {
  const { head, now } = draft
  const { connection } = signIn
  if (!head.active || !isOfActiveTurn(head, execution)) {
    return abandon(draft, execution, 'It did not run, because the user is not signed in.')
  }
  const asked = executionsIn(head, 'waiting').some(
    (other) => other.waiting.for === 'signIn' && other.waiting.connection === connection && isOfActiveTurn(head, other),
  )
  if (!asked) head.active.cards.push(...signInCards(draft, execution, signIn))
  moveExecution(draft, execution, {
    status: 'waiting',
    waiting: { for: 'signIn', connection, dueAt: now + SIGN_IN_MS },
  })
}

function recordError(
  draft: TurnDraft,
  execution: Execution,
  ending: Ending & { error: string },
  started: Execution,
): void {
  const { error, thrown } = ending as Extract<Ending, { kind: 'threw' }>
  if (isTriedAgain(started, ending)) return runAgain(draft, execution)
  if (leavesDoubt(started, ending)) return moveExecution(draft, execution, { status: 'unknown', error })
  moveExecution(draft, execution, { status: 'failed', error, thrown: thrown && keepState(draft, thrown) })
}

/** `started` is the execution as it was when this attempt began. */
function recordStatus(draft: TurnDraft, execution: Execution, ending: Ending, started: Execution): void {
  const keep = (value: unknown): Payload | undefined =>
    value === undefined ? undefined : keepResult(draft, execution, value)
  if (endWithEarlyOutcome(draft, execution)) return
  switch (ending.kind) {
    case 'returned':
      return moveExecution(draft, execution, {
        status: 'completed',
        result: keep(ending.result),
        typed: ending.typed && keepState(draft, ending.typed),
        modelOutput: keep(ending.modelOutput),
        error: ending.note,
      })
    case 'inProgress': {
      const { child, attempts } = execution.run
      if (child?.missedBy === attempts && execution.status === 'inFlight') {
        child.paused = false
        return moveExecution(draft, execution, { status: 'pending' })
      }
      const waiting = { for: 'operation', dueAt: draft.now + ending.dueInMs } as const
      return moveExecution(draft, execution, { status: 'waiting', waiting, result: keep(ending.result) })
    }
    case 'signIn':
      return askToSignIn(draft, execution, ending)
    case 'notRun':
      uncountAttempt(execution)
      return refuseCall(draft, execution, ending, !execution.run.child && started.run.inDoubt === true)
    default:
      return recordError(draft, execution, ending, started)
  }
}

/** A call that runs under an earlier one's key is the same act, and sets no reminder a second time. */
function setReminders(draft: TurnDraft, { id, run, requestedBy: user }: Execution, { reminders = [] }: Effects): void {
  const { inbox } = draft.head
  const setBy = run.replay === 'safe' ? (run.key ?? id) : undefined
  if (setBy && [...inbox.reminders, ...inbox.waiting].some((input) => input.setBy === setBy)) return
  for (const { at, kind, text } of reminders)
    inbox.reminders.push({ ...ownInput(draft, { text }, { kind, user, setBy }), at })
}

/** The result, its reminders and its change to the state are one commit. */
function record(draft: TurnDraft, execution: Execution, ending: Ending, started = execution): void {
  const { active } = draft.head
  if (ending.personal) execution.run.personal = true
  recordStatus(draft, execution, ending, started)
  const input = announce(draft, execution)
  setReminders(draft, execution, ending as Effects)
  const { patch } = ending as Effects
  if (!patch) return
  if (input) input.patch = keepState(draft, patch)
  else if (active?.status === 'calling')
    active.patches.push({ patch: keepState(draft, patch), executionId: execution.id })
}

/** By the holder of the lease. */
export function recordEnding(draft: TurnDraft, executionId: string, ending: Ending): void {
  const execution = openExecution(draft.head, executionId)
  if (!hasStatus(execution, 'inFlight')) return
  const { active } = draft.head
  if (active) active.stalls = 0
  if (ending.kind !== 'notRun') liftHold(draft.head, 'unreadableValue')
  record(draft, execution, ending)
}

/** An ending that comes after the timeout or the lease needs no lease: it is the truth about that very attempt. */
export function recordLateEnding(draft: TurnDraft, started: Execution, ending: Ending): void {
  const execution = openExecution(draft.head, started.id)
  if (!execution?.run || execution.run.attempts !== started.run.attempts) return
  if (!['inFlight', 'unknown', 'pending'].includes(execution.status)) return
  const settlesNothing = leavesDoubt(started, ending) || (ending.kind === 'notRun' && started.run.inDoubt)
  if (settlesNothing) return
  execution.resolvedBy = 'lateResult'
  record(draft, execution, ending, started)
}
