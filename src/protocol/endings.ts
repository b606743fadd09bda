// How one attempt at a side effect, a tool's or a step's, is recorded once it has ended.
import { keepState, type EncodedState } from '../record/checkpoints'
import { executionsIn, hasStatus, openExecution } from '../record/executions'
import type { Execution, Payload } from '../record/head'
import type { TurnDraft } from './draft'
import { ownInput } from './inbox'
import { announce, endWithEarlyOutcome, failExecution, interrupt, isOfActiveTurn, moveExecution } from './ledger'

const SIGN_IN_MS = 15 * 60_000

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
  | { kind: 'signIn'; connection: string; card: object }
  | { kind: 'threw'; error: string }
  | { kind: 'timedOut'; error: string }

function askToSignIn(draft: TurnDraft, execution: Execution, connection: string, card: object): void {
  const { head, items, now } = draft
  if (!head.active || !isOfActiveTurn(head, execution)) {
    return failExecution(draft, execution, 'It did not run, because the user is not signed in.')
  }
  const asked = executionsIn(head, 'waiting').some(
    (other) => other.waiting.for === 'signIn' && other.waiting.connection === connection && isOfActiveTurn(head, other),
  )
  if (!asked) head.active.cards.push({ reply: items.keep({ kind: 'activity', activity: card }) })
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
      const waiting = { for: 'operation', dueAt: draft.now + ending.dueInMs } as const
      return moveExecution(draft, execution, { status: 'waiting', waiting, result: keep(ending.result) })
    }
    case 'signIn':
      return askToSignIn(draft, execution, ending.connection, ending.card)
    case 'threw':
      return failExecution(draft, execution, ending.error)
    case 'timedOut':
      return interrupt(draft, execution, { status: 'failed', error: ending.error })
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
  if (draft.head.active) draft.head.active.stalls = 0
  record(draft, execution, ending)
}

/** An ending that comes after the timeout or the lease needs no lease: it is the truth about that very attempt. */
export function recordLateEnding(draft: TurnDraft, started: Execution, ending: Ending): void {
  const execution = openExecution(draft.head, started.id)
  if (!execution?.run || execution.run.attempts !== started.run.attempts) return
  if (!['inFlight', 'unknown', 'pending'].includes(execution.status)) return
  execution.resolvedBy = 'lateResult'
  record(draft, execution, ending)
}
