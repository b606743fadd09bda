// How one attempt at a side effect, a tool's or a step's, is recorded once it has ended.
import { executionsIn, hasStatus, openExecution } from '../../record/executions'
import type { ActiveTurn, Execution, Payload, Reply } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { keepState, type EncodedState } from '../../record/state/checkpoints'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { requestApproval, type ApprovalRequest } from './approvals'
import {
  abandon,
  announce,
  endWithEarlyOutcome,
  interrupt,
  isOfActiveTurn,
  mayHaveRunBefore,
  moveExecution,
  uncountAttempt,
} from './ledger'

const SIGN_IN_MS = 15 * 60_000
/** A sub-agent that has not answered by then counts as overdue. */
export const CHILD_DUE_MS = 7 * 86_400_000

export interface Effects {
  patch?: EncodedState | undefined
  reminders?: { at: number; kind: 'prompt' | 'say'; text: string }[]
}

export type Ending =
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
  | { kind: 'threw'; error: string }
  | { kind: 'timedOut'; error: string }
  /** The effect may or may not have happened. */
  | { kind: 'unknown'; error: string }
  /** The check at its start stopped it. `wasUnknown` if an earlier attempt may have had its effect. */
  | { kind: 'notRun'; why: string; wasUnknown: boolean }
  | { kind: 'askAgain'; request: ApprovalRequest }

/** In Turnkeep's own words, since someone is waiting for the call and a model may not pass the reason on. */
function tellUser(draft: TurnDraft, execution: Execution, news: string): void {
  const { active } = draft.head
  if (!active || !isOfActiveTurn(draft.head, execution)) return
  const text = `${execution.displayName ?? execution.toolName} ${news}`
  addEvent(draft, active.turn, { type: 'error', code: 'call_not_honoured', message: text })
  active.cards.push({ reply: draft.items.keep({ kind: 'text', text }) })
}

function recordNotRun(draft: TurnDraft, execution: Execution, why: string, wasUnknown: boolean): void {
  uncountAttempt(execution)
  const news = `${wasUnknown ? 'was not run again' : 'did not run'}. ${why}`
  if (execution.approval || execution.turn !== draft.head.active?.turn) tellUser(draft, execution, news)
  moveExecution(draft, execution, { status: wasUnknown ? 'unknown' : 'failed', error: `The tool ${news}` })
}

function askAgain(draft: TurnDraft, execution: Execution, request: ApprovalRequest): void {
  uncountAttempt(execution)
  tellUser(draft, execution, 'has not run yet. Who must approve it has changed, so approval has been asked again.')
  requestApproval(draft, execution, request)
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

function recordStatus(draft: TurnDraft, execution: Execution, ending: Ending): void {
  const keep = (value: unknown): Payload | undefined => (value === undefined ? undefined : draft.items.keep(value))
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
    case 'threw':
      return moveExecution(draft, execution, { status: 'failed', error: ending.error })
    case 'unknown':
      return moveExecution(draft, execution, { status: 'unknown', error: ending.error })
    case 'notRun':
      return recordNotRun(draft, execution, ending.why, ending.wasUnknown)
    case 'askAgain':
      return askAgain(draft, execution, ending.request)
    case 'timedOut':
      // A sub-agent goes on, and its answer comes as an input.
      if (execution.run.child)
        return recordStatus(draft, execution, { kind: 'inProgress', result: undefined, dueInMs: CHILD_DUE_MS })
      return interrupt(draft, execution, {
        status: mayHaveRunBefore(execution) ? 'unknown' : 'failed',
        error: ending.error,
      })
  }
}

/** The result, its reminders and its change to the state are one commit. */
function record(draft: TurnDraft, execution: Execution, ending: Ending): void {
  const { inbox, active } = draft.head
  recordStatus(draft, execution, ending)
  const input = announce(draft, execution)
  const { patch, reminders = [] } = ending as Effects
  for (const { at, kind, text } of reminders) {
    inbox.reminders.push({ ...ownInput(draft, { text }, { kind, user: execution.requestedBy }), at })
  }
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
  if (active && ending.kind !== 'notRun') active.leftToOtherBuildAt = undefined
  record(draft, execution, ending)
}

/** An ending that comes after the timeout or the lease needs no lease: it is the truth about that very attempt. */
export function recordLateEnding(draft: TurnDraft, started: Execution, ending: Ending): void {
  const execution = openExecution(draft.head, started.id)
  if (!execution?.run || execution.run.attempts !== started.run.attempts) return
  if (!['inFlight', 'unknown', 'pending'].includes(execution.status)) return
  // These settle nothing, and only the holder of the lease can send cards.
  if (ending.kind === 'unknown' || ending.kind === 'askAgain' || (ending.kind === 'notRun' && ending.wasUnknown)) return
  execution.resolvedBy = 'lateResult'
  record(draft, execution, ending)
}
