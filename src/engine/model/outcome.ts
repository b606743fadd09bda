// What a call of the model comes to. An outcome that the turn does not use is journaled, once.
import type { ModelAnswer, ModelError, Question } from '../../agent/model/ports'
import { recordRetry } from '../../protocol/turns/model-steps'
import type { Run } from '../run/run'

const SHORT_PAUSE_MS = 10_000

export interface Answer extends ModelAnswer, Pick<Question, 'fallback'> {
  kind: 'answered'
  /** Of the attempt that was answered. */
  durationMs: number
  /** The model's count of the prompt, less our estimate of it. */
  uncountedTokens: number | undefined
  /** The value of the JSON, if the turn has an `output`. */
  output?: unknown
  isJournaled?: boolean
}

export type ModelOutcome = Answer | ModelError

/** Whether the model has answered with words or calls. */
export const saysSomething = (outcome: ModelOutcome): outcome is Answer & { message: object } =>
  outcome.kind === 'answered' && outcome.message !== undefined

export async function journal(run: Run, outcome: ModelOutcome, attempt = 1): Promise<void> {
  const call =
    outcome.kind === 'answered'
      ? { ...outcome, detail: 'The answer was not used.' }
      : { detail: outcome.message, durationMs: outcome.durationMs }
  outcome.isJournaled = true
  if (outcome.kind !== 'answered') outcome.durationMs = undefined
  await run.save((draft) => recordRetry(draft, attempt, call))
}

/** Journals a call whose outcome gives way to another call's, unless that has been done. */
export async function setAside(run: Run, outcome: ModelOutcome): Promise<void> {
  if (outcome.isJournaled) return
  await journal(run, outcome)
  const pause = outcome.kind === 'answered' ? undefined : outcome.retryAfterMs
  // A longer wait was asked for the prompt that failed, and the next one is another.
  if (pause && pause <= SHORT_PAUSE_MS) await run.services.clock.sleep(pause, run.signal, { backoff: true })
}
