// Gives the turn's model a few quick attempts, and then each fallback. A longer outage is waited out in a hold.
import { ModelError, type Question } from '../../agent/model/ports'
import { isLeased } from '../../protocol/lease'
import { jittered } from '../../record/ports'
import { holdOf } from '../../record/work'
import { assertNotPaused } from '../controls/in-turn'
import type { Run } from '../run/run'
import { healthOf, mayAsk, ModelDownError, QUICK_WAIT_MS } from './model-health'
import { journal, type ModelOutcome } from './outcome'

export interface Patience {
  attempts: number
  /** No attempt begins later than this after the first. */
  withinMs: number
  /** It calls the model even if that has just refused other turns. */
  isKnownUp?: true
  /** Its outcome is evidence about the turn's own model, so no fallback may stand in. */
  isTrial?: true
}

/** Whatever lasts longer is waited out in a hold. */
export const QUICKLY: Patience = { attempts: 2, withinMs: QUICK_WAIT_MS }
/** For work that a hold would throw away, with a model that has just answered. A quota by the minute is renewed in this time. */
export const BRIEFLY: Patience = { attempts: 3, withinMs: 65_000, isKnownUp: true }
export const ONCE: Patience = { attempts: 1, withinMs: 0, isKnownUp: true, isTrial: true }

/** For an answer that broke off, a server that asks for no wait, or a failure unlike the last. An outage repeats itself. */
const HICCUP_ATTEMPTS = 4

/** Makes one call. `onSpoken` is told whenever text comes. */
type Attempt = (question: Question, number: number, onSpoken: () => void) => Promise<ModelOutcome>

/** Gives undefined if the model was spared the call. */
async function withRetries(
  run: Run,
  question: Question,
  patience: Patience,
  attempt: Attempt,
): Promise<ModelOutcome | undefined> {
  const { clock, ids } = run.services
  const health = healthOf(run.services, question.model)
  // Once a turn is held, its backoff does the waiting.
  const isHeld = !patience.isKnownUp && (holdOf(run.thread.head, 'model')?.since ?? 0) > health.answeredAt
  let deadline = clock.now() + patience.withinMs
  let refusal: ModelError | undefined
  for (let attempts = 1; ; attempts++) {
    await assertNotPaused(run)
    const mayCall = patience.isKnownUp ?? ((await mayAsk(run, health)) && !health.probe)
    if (!mayCall) return refusal
    const endCall = health.beginCall()
    let hasSpoken = false
    const outcome = await attempt(question, attempts, () => {
      hasSpoken = true
      health.noteAnswer(clock.now())
      endCall()
    }).finally(endCall)
    if (outcome.kind !== 'unavailable') {
      health.noteAnswer(clock.now())
      return outcome
    }

    const pause = outcome.retryAfterMs ?? jittered(ids, 250 * 2 ** attempts)
    // A lease that has run out means that this instance stood still, which is no fault of the model.
    if (!isLeased(run.thread.head, clock.now())) deadline = clock.now() + patience.withinMs
    const isHiccup =
      patience === QUICKLY && (hasSpoken || pause === 0 || (refusal && refusal.status !== outcome.status))
    const isLast = attempts >= (isHiccup ? HICCUP_ATTEMPTS : patience.attempts) || clock.now() + pause > deadline
    const isFinal = isLast || isHeld || (health.isDown && !patience.isKnownUp)
    if (!patience.isTrial) health.noteRefusal(clock.now(), run.thread.id, outcome, isFinal)
    if (isFinal) return outcome
    refusal = outcome
    await journal(run, outcome, attempts)
    await clock.sleep(pause, run.signal, { backoff: true })
  }
}

/** If the turn's own model answers at the first attempt, this adds nothing. If none can be reached, it gives a `ModelDownError`. */
export async function withRetriesAndFallbacks(
  run: Run,
  question: Question,
  patience: Patience,
  attempt: Attempt,
): Promise<ModelOutcome> {
  const { agent, log } = run.services
  const models = [question.model ?? agent.model, ...(patience.isTrial ? [] : (agent.fallbackModels ?? []))]
  const refusals: (ModelError | undefined)[] = []
  for (const [fallback, model] of models.entries()) {
    const isLast = fallback === models.length - 1
    const asked = { ...question, model, ...(fallback > 0 && { fallback }) }
    // Nobody waits out a quota while another model may answer.
    const outcome = await withRetries(run, asked, isLast ? patience : QUICKLY, attempt)
    if (outcome?.kind === 'answered') return outcome
    if (outcome && outcome.kind !== 'unavailable') {
      if (fallback === 0) return outcome
      // Without its cause, since a fallback's own filter, window or settings are no reason to change the history.
      if (outcome.kind === 'filtered') return new ModelError('filtered', outcome.message)
      log('warn', 'model.fallback_failed', { threadId: run.thread.id, fallback, code: outcome.code })
    }
    refusals.push(outcome)
    if (outcome && !isLast && !outcome.isJournaled) await journal(run, outcome)
  }
  return new ModelDownError(run.services, models, refusals)
}
