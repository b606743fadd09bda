// One attempt at a side effect, a tool's or a step's, and the storing of how it ended.
import { errorCode, messageOf } from '../../errors'
import { ownInput } from '../../protocol/inbox'
import { isLeased } from '../../protocol/lease'
import { announce, interrupt, isOfActiveTurn, moveTo, settle } from '../../protocol/ledger'
import { patchState } from '../../protocol/turn-state'
import { keepState, type EncodedState } from '../../record/checkpoints'
import { openExecution } from '../../record/executions'
import type { StoredExecution } from '../../record/head'
import { StorageServiceError } from '../../storage/errors'
import { LeaseLostError } from '../errors'
import { commitUnasked } from '../intake/outside-commit'
import type { Run } from '../run'
import type { TurnChange, TurnDraft } from '../services'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

const SIGN_IN_MS = 15 * 60_000

export interface Effects {
  patch?: EncodedState | undefined
  reminders?: { at: number; kind: 'prompt' | 'say'; text: string }[]
}

export type Ending =
  | ({ kind: 'returned'; result?: unknown; typed?: EncodedState | undefined; note?: string } & Effects)
  | ({ kind: 'inProgress'; result: unknown; dueInMs: number } & Effects)
  | { kind: 'signIn'; connection: string; card: object }
  | { kind: 'threw'; error: string }

/** It reports its own failure as an ending, and never rejects. */
export type Effect = (signal: AbortSignal) => Promise<Ending>

function recordStatus(draft: TurnDraft, execution: StoredExecution, ending: Ending): void {
  const { head, items, now } = draft
  const result = 'result' in ending && ending.result !== undefined ? items.keep(ending.result) : undefined
  if (execution.run?.early) return settle(draft, execution, execution.run.early)
  switch (ending.kind) {
    case 'returned':
      execution.typed = ending.typed && keepState(draft, ending.typed)
      return settle(draft, execution, { status: 'completed', result, error: ending.note })
    case 'threw':
      return settle(draft, execution, { status: 'failed', error: ending.error })
    case 'inProgress':
      Object.assign(execution, { result, waiting: { for: 'operation', dueAt: now + ending.dueInMs } })
      return moveTo(draft, execution, 'waiting')
    case 'signIn':
      if (!head.active || !isOfActiveTurn(head, execution)) {
        return settle(draft, execution, {
          status: 'failed',
          error: 'It did not run, because the user is not signed in.',
        })
      }
      if (!head.executions.some((e) => e.waiting?.connection === ending.connection && isOfActiveTurn(head, e))) {
        head.active.cards.push({ reply: items.keep({ kind: 'activity', activity: ending.card }) })
      }
      execution.waiting = { for: 'signIn', connection: ending.connection, dueAt: now + SIGN_IN_MS }
      return moveTo(draft, execution, 'waiting')
  }
}

/** The result, its reminders and its change to the state are one commit. */
async function recordEnding(draft: TurnDraft, execution: StoredExecution, ending: Ending): Promise<void> {
  recordStatus(draft, execution, ending)
  const input = announce(draft, execution)
  const { patch, reminders = [] } = ending as Effects
  for (const { at, kind, text } of reminders) {
    draft.head.reminders.push({ ...ownInput(draft, { text }, { kind, user: execution.requestedBy }), at })
  }
  if (!patch) return
  if (input) input.patch = keepState(draft, patch)
  else {
    await patchState(draft, keepState(draft, patch)).catch((error: unknown) => {
      if (error instanceof StorageServiceError) throw error
      execution.error = `Its change to the state was not saved. ${messageOf(error)}`
    })
  }
}

/** An ending that comes after the timeout or the lease needs no lease: it is the truth about that very attempt. */
async function recordLate({ services, thread }: Run, started: StoredExecution, ending: Ending): Promise<void> {
  const change: TurnChange<void> = async (draft) => {
    const execution = openExecution(draft.head, started.id)
    if (!execution || execution.run?.attempts !== started.run?.attempts) return
    if (!['inFlight', 'unknown', 'pending'].includes(execution.status)) return
    execution.resolvedBy = 'lateResult'
    await recordEnding(draft, execution, ending)
  }
  await commitUnasked(services, thread.id, change).catch((error: unknown) => {
    services.log('error', 'result.lost', { threadId: thread.id, executionId: started.id, error: errorCode(error) })
  })
}

/** `started` is in flight, in a commit that has landed. `commit` stores the ending under the lease. */
export async function attempt(
  run: Run,
  started: StoredExecution,
  effect: Effect,
  commit: (change: TurnChange<void>) => Promise<unknown>,
): Promise<void> {
  const { id, toolName, run: { timeoutMs = 0, replay } = {} } = started
  // After a stall the execution may be unknown already, and an operator may have seen that it had no effect.
  if (run.signal.aborted || !isLeased(run.thread.head, run.services.clock.now())) await run.save(() => undefined)
  const stop = new AbortController()
  const running = inSpan('tool', { 'turnkeep.tool': toolName, 'turnkeep.execution_id': id }, () => effect(stop.signal))
  const ending = await within(run.services.clock, timeoutMs, running)
  const timeout = `It did not finish within ${timeoutMs / 1000} s.`
  if (ending === TIMED_OUT) stop.abort(new DOMException(timeout, 'TimeoutError'))

  try {
    await commit(async (draft) => {
      const execution = openExecution(draft.head, id)
      if (execution?.status !== 'inFlight') return
      if (draft.head.active) draft.head.active.stalls = 0
      if (ending === TIMED_OUT) interrupt(draft, execution, { status: 'failed', error: timeout })
      else await recordEnding(draft, execution, ending)
    })
  } catch (error) {
    const leaseLost = error instanceof LeaseLostError
    if (ending !== TIMED_OUT && (replay !== 'safe' || !leaseLost)) await recordLate(run, started, ending)
    throw error
  } finally {
    // An error after the abort may be the abort's own doing, and says nothing of the effect.
    if (ending === TIMED_OUT && replay !== 'safe') {
      void running.then((late) => (late.kind === 'threw' ? undefined : recordLate(run, started, late)))
    }
  }
}
