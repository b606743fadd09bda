// Quick attempts, then the fallback models. What outlasts those is left to a hold: see protocol/hold.ts.
import { ModelError, type Model } from '../../agent/model/ports'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { holdForModel, someoneWaits, type Outage } from '../../protocol/hold'
import { isLeased } from '../../protocol/lease'
import { addEvent } from '../../record/logs/journal'
import { jittered } from '../../record/ports'
import { addUsage } from '../../record/usage'
import { holdOf } from '../../record/work'
import { assertNotPaused } from '../controls/in-turn'
import type { Run } from '../run'
import { orStop } from '../stopping'
import { within } from '../time-limit'
import { timedAttempt, type OnText, type Outcome, type Question } from './model-attempt'
import { gateOf, type ModelGate } from './model-gate'

export type { Outcome, Question, TimedAnswer } from './model-attempt'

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
export const QUICKLY: Patience = { attempts: 2, withinMs: 5000 }
/** For work that a hold would throw away, with a model that has just answered. A quota by the minute is renewed in this time. */
export const BRIEFLY: Patience = { attempts: 3, withinMs: 65_000, isKnownUp: true }
export const ONCE: Patience = { attempts: 1, withinMs: 0, isKnownUp: true, isTrial: true }

/** For an answer that broke off, a server that asks for no wait, or a failure unlike the last. An outage repeats itself. */
const HICCUP_ATTEMPTS = 4
const SHORT_PAUSE_MS = 10_000

/** No model of the turn can be reached just now. */
export class ModelDownError extends ModelError {
  constructor(
    refusal: ModelError | undefined,
    readonly outage: Outage,
  ) {
    super('unavailable', refusal?.message ?? 'The model has just refused other turns.', refusal?.retryAfterMs)
    this.promptInDoubt = outage.promptInDoubt ?? false
    this.durationMs = refusal?.durationMs
  }
}

export function isUnavailable(outcome: Outcome): outcome is ModelError & { kind: 'unavailable' } {
  return outcome instanceof ModelError && outcome.kind === 'unavailable'
}

const recorded = new WeakSet<Outcome>()

function recordRetry(run: Run, attempt: number, outcome: Outcome): Promise<void> {
  const { durationMs } = outcome
  const detail = outcome instanceof ModelError ? outcome.message.slice(0, 200) : 'The answer was not used.'
  recorded.add(outcome)
  if (outcome instanceof ModelError) outcome.durationMs = undefined
  return run.save((draft) => {
    const active = activeTurn(draft)
    if (!(outcome instanceof ModelError)) addUsage(active.usage, outcome.usage)
    addEvent(draft, active.turn, { type: 'retry', cause: 'model', attempt, detail, durationMs })
  })
}

/** Journals a call whose outcome gives way to another call's, unless that has been done. */
export async function setAside(run: Run, outcome: Outcome): Promise<void> {
  if (recorded.has(outcome)) return
  await recordRetry(run, 1, outcome)
  const pause = outcome instanceof ModelError ? outcome.retryAfterMs : undefined
  // A longer wait was asked for the prompt that failed, and the next one is another.
  if (pause && pause <= SHORT_PAUSE_MS) await run.services.clock.sleep(pause, run.signal, { backoff: true })
}

/** A turn that someone waits for outwaits a short `Retry-After`, or another turn's probe. Others go straight to a hold. */
async function passes(run: Run, gate: ModelGate): Promise<boolean> {
  const { clock } = run.services
  const isUrgent = someoneWaits(run.thread.head)
  const waitMs = gate.notBefore - clock.now()
  if (isUrgent && gate.probe) await orStop(run, within(clock, QUICKLY.withinMs, gate.probe))
  else if (isUrgent && !gate.isDown && waitMs > 0 && waitMs <= QUICKLY.withinMs) {
    await clock.sleep(waitMs, run.signal, { backoff: true })
  }
  return gate.isOpen(clock.now(), isUrgent)
}

const statusOf = (outcome: Outcome): unknown => (outcome as { cause?: { statusCode?: number } }).cause?.statusCode

/** Undefined if the model was spared the call. */
async function askOne(run: Run, question: Question, patience: Patience, onText: OnText): Promise<Outcome | undefined> {
  const { clock, ids } = run.services
  const gate = gateOf(run.services, question.model)
  // Once a turn is held, its backoff does the waiting.
  const isHeld = !patience.isKnownUp && (holdOf(run.thread.head, 'model')?.since ?? 0) > gate.answeredAt
  let deadline = clock.now() + patience.withinMs
  let outcome: Outcome | undefined
  for (let attempts = 1; ; attempts++) {
    await assertNotPaused(run)
    const mayCall = patience.isKnownUp ?? ((await passes(run, gate)) && !gate.probe)
    if (!mayCall) return outcome
    const before = outcome
    const endCall = gate.beginCall()
    let hasSpoken = false
    try {
      outcome = await timedAttempt(run, question, attempts, (text) => {
        hasSpoken = true
        gate.noteAnswer(clock.now())
        endCall()
        onText(text)
      })
    } finally {
      endCall()
    }
    if (!isUnavailable(outcome)) {
      gate.noteAnswer(clock.now())
      return outcome
    }

    const pause = outcome.retryAfterMs ?? jittered(ids, 250 * 2 ** attempts)
    // A lease that has run out means that this instance stood still, which is no fault of the model.
    if (!isLeased(run.thread.head, clock.now())) deadline = clock.now() + patience.withinMs
    const isHiccup =
      patience === QUICKLY && (hasSpoken || pause === 0 || (before && statusOf(before) !== statusOf(outcome)))
    const isLast = attempts >= (isHiccup ? HICCUP_ATTEMPTS : patience.attempts) || clock.now() + pause > deadline
    const isFinal = isLast || isHeld || (gate.isDown && !patience.isKnownUp)
    if (!patience.isTrial) gate.noteRefusal(clock.now(), run.thread.id, outcome, isFinal)
    if (isFinal) return outcome
    await recordRetry(run, attempts, outcome)
    await clock.sleep(pause, run.signal, { backoff: true })
  }
}

/** `refusals` has each model's own error, where it was asked. */
function downError(run: Run, models: (Model | undefined)[], refusals: (ModelError | undefined)[]): ModelDownError {
  const { agent, clock } = run.services
  const gates = models.map((model) => gateOf(run.services, model))
  const waits = gates.map(({ notBefore }, index) => {
    const retryAfterMs = refusals[index]?.retryAfterMs
    return retryAfterMs === undefined ? notBefore : clock.now() + retryAfterMs
  })
  const notBefore = Math.min(...waits)
  const [own] = refusals
  const error = new ModelDownError(own ?? refusals.find(Boolean), {
    wasAsked: refusals.some(Boolean),
    answeredAt: Math.max(...gates.map(({ answeredAt }) => answeredAt)),
    notBefore: notBefore > clock.now() ? notBefore : undefined,
    promptInDoubt: own?.promptInDoubt,
    chosenModel: models[0] === agent.model ? undefined : models[0]?.modelId,
  })
  if (refusals.every((refusal) => !refusal || recorded.has(refusal))) recorded.add(error)
  return error
}

/** Spares a held turn its hooks, its toolsets and the reading of its history while no model would be asked anyway. */
export function assertMayAsk(run: Run): void {
  const { services, thread } = run
  const held = holdOf(thread.head, 'model')
  if (!held || held.chosenModel !== undefined) return
  const models = [services.agent.model, ...(services.agent.fallbackModels ?? [])]
  const now = services.clock.now()
  const isUrgent = someoneWaits(thread.head)
  const mayPass = (gate: ModelGate): boolean =>
    gate.isOpen(now, isUrgent) || (isUrgent && (gate.probe !== undefined || !gate.isDown))
  if (!models.some((model) => mayPass(gateOf(services, model)))) throw downError(run, models, [])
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
): Promise<Outcome> {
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
    if (outcome && fallback < models.length - 1 && !recorded.has(outcome)) await recordRetry(run, 1, outcome)
  }
  return downError(run, models, refusals)
}

/** Ends the turn's attempt without an answer. The turn is held, unless it has waited long enough. */
export function holdOrFail(draft: TurnDraft, error: ModelDownError): Promise<void> {
  const { code, message, durationMs, outage } = error
  const attempt = (holdOf(draft.head, 'model')?.refusals ?? 0) + 1
  const detail = message.slice(0, 200)
  if (!recorded.has(error)) {
    addEvent(draft, activeTurn(draft).turn, { type: 'retry', cause: 'model', attempt, detail, durationMs })
  }
  return holdForModel(draft, outage, { code, detail: message })
}
