// Asks the turn's model, with a few quick attempts, and then each fallback. A longer outage is waited out in a hold.
import { ModelError } from '../../agent/model/ports'
import { isLeased } from '../../protocol/lease'
import { recordRetry } from '../../protocol/turns/model-steps'
import { jittered } from '../../record/ports'
import { holdOf } from '../../record/work'
import { assertNotPaused } from '../controls/in-turn'
import type { Run } from '../run/run'
import { timedAttempt, type ModelOutcome, type OnText, type Question } from './model-attempt'
import { downError, healthOf, mayAsk, QUICK_WAIT_MS } from './model-health'

export type { Asking, ModelOutcome, Question, TimedAnswer } from './model-attempt'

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
const SHORT_PAUSE_MS = 10_000

export function isUnavailable(outcome: ModelOutcome): outcome is ModelError & { kind: 'unavailable' } {
  return outcome instanceof ModelError && outcome.kind === 'unavailable'
}

const journaled = new WeakSet<ModelOutcome>()
export const isJournaled = (outcome: ModelOutcome): boolean => journaled.has(outcome)

function journal(run: Run, attempt: number, outcome: ModelOutcome): Promise<void> {
  const call =
    outcome instanceof ModelError
      ? { detail: outcome.message, durationMs: outcome.durationMs }
      : { ...outcome, detail: 'The answer was not used.' }
  journaled.add(outcome)
  if (outcome instanceof ModelError) outcome.durationMs = undefined
  return run.save((draft) => recordRetry(draft, attempt, call))
}

/** Journals a call whose outcome gives way to another call's, unless that has been done. */
export async function setAside(run: Run, outcome: ModelOutcome): Promise<void> {
  if (journaled.has(outcome)) return
  await journal(run, 1, outcome)
  const pause = outcome instanceof ModelError ? outcome.retryAfterMs : undefined
  // A longer wait was asked for the prompt that failed, and the next one is another.
  if (pause && pause <= SHORT_PAUSE_MS) await run.services.clock.sleep(pause, run.signal, { backoff: true })
}

const statusOf = (outcome: ModelOutcome): unknown => (outcome as { cause?: { statusCode?: number } }).cause?.statusCode

/** Gives undefined if the model was spared the call. */
async function askOne(
  run: Run,
  question: Question,
  patience: Patience,
  onText: OnText,
): Promise<ModelOutcome | undefined> {
  const { clock, ids } = run.services
  const health = healthOf(run.services, question.model)
  // Once a turn is held, its backoff does the waiting.
  const isHeld = !patience.isKnownUp && (holdOf(run.thread.head, 'model')?.since ?? 0) > health.answeredAt
  let deadline = clock.now() + patience.withinMs
  let outcome: ModelOutcome | undefined
  for (let attempts = 1; ; attempts++) {
    await assertNotPaused(run)
    const mayCall = patience.isKnownUp ?? ((await mayAsk(run, health)) && !health.probe)
    if (!mayCall) return outcome
    const before = outcome
    const endCall = health.beginCall()
    let hasSpoken = false
    try {
      outcome = await timedAttempt(run, question, attempts, (text) => {
        hasSpoken = true
        health.noteAnswer(clock.now())
        endCall()
        onText(text)
      })
    } finally {
      endCall()
    }
    if (!isUnavailable(outcome)) {
      health.noteAnswer(clock.now())
      return outcome
    }

    const pause = outcome.retryAfterMs ?? jittered(ids, 250 * 2 ** attempts)
    // A lease that has run out means that this instance stood still, which is no fault of the model.
    if (!isLeased(run.thread.head, clock.now())) deadline = clock.now() + patience.withinMs
    const isHiccup =
      patience === QUICKLY && (hasSpoken || pause === 0 || (before && statusOf(before) !== statusOf(outcome)))
    const isLast = attempts >= (isHiccup ? HICCUP_ATTEMPTS : patience.attempts) || clock.now() + pause > deadline
    const isFinal = isLast || isHeld || (health.isDown && !patience.isKnownUp)
    if (!patience.isTrial) health.noteRefusal(clock.now(), run.thread.id, outcome, isFinal)
    if (isFinal) return outcome
    await journal(run, attempts, outcome)
    await clock.sleep(pause, run.signal, { backoff: true })
  }
}

/**
 * The answer of the turn's model or of a fallback, or why there is none. `onText` gets all of the present attempt's
 * text so far.
 */
export async function askModel(
  run: Run,
  question: Question,
  patience: Patience,
  onText: OnText = () => undefined,
): Promise<ModelOutcome> {
  const { agent, log } = run.services
  const models = [question.model ?? agent.model, ...(patience.isTrial ? [] : (agent.fallbackModels ?? []))]
  const refusals: (ModelError | undefined)[] = []
  for (const [fallback, model] of models.entries()) {
    // Nobody waits out a quota while another model may answer.
    const itsPatience = fallback < models.length - 1 ? QUICKLY : patience
    const outcome = await askOne(run, { ...question, model, ...(fallback > 0 && { fallback }) }, itsPatience, onText)
    if (outcome && !isUnavailable(outcome)) {
      if (fallback === 0 || !(outcome instanceof ModelError)) return outcome
      // Without its cause, since a fallback's own filter, window or settings are no reason to change the history.
      if (outcome.kind === 'filtered') return new ModelError('filtered', outcome.message)
      log('warn', 'model.fallback_failed', { threadId: run.thread.id, fallback, code: outcome.code })
    }
    refusals.push(outcome as ModelError | undefined)
    if (outcome && fallback < models.length - 1 && !journaled.has(outcome)) await journal(run, 1, outcome)
  }
  const down = downError(run, models, refusals)
  if (refusals.every((refusal) => !refusal || journaled.has(refusal))) journaled.add(down)
  return down
}
