import { ModelError, type Model, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { errorCode } from '../../errors'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { holdForModel, someoneWaits, type Outage } from '../../protocol/hold'
import { isLeased } from '../../protocol/lease'
import { addEvent } from '../../record/logs/journal'
import { jittered } from '../../record/ports'
import { addUsage } from '../../record/usage'
import { holdOf } from '../../record/work'
import { assertNotPaused } from '../controls/in-turn'
import { countedCall } from '../controls/spending'
import type { Run } from '../run'
import { orStop } from '../stopping'
import { count, inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'
import { gateOf, type ModelGate } from './model-gate'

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
const SILENCE_MS = 120_000
const ATTEMPT_MS = 600_000
const SHOWN_GROWTH = 1.01
const SHOWN_EVERY_MS = 50

export type Question = Omit<ModelRequest, 'signal' | 'onChunk'>
/** The duration is that of the attempt that was answered. */
export type TimedAnswer = ModelAnswer & Pick<ModelRequest, 'fallback'> & { durationMs: number }
export type Outcome = TimedAnswer | ModelError
type OnText = (text: string) => void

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

async function attempt(run: Run, question: Question, onText: OnText): Promise<ModelAnswer> {
  const { clock } = run.services
  const stop = new AbortController()
  const abort = (): void => stop.abort()
  const startedAt = clock.now()
  let heardAt = startedAt
  let text = ''
  let shown = { length: 0, at: startedAt }
  const show = (): void => {
    if (text.length === shown.length || stop.signal.aborted) return
    shown = { length: text.length, at: heardAt }
    onText(text)
  }
  const onChunk = (delta: string): void => {
    heardAt = clock.now()
    text += delta
    // Showing costs as much as the text is long, so a long one is not shown anew for each small piece.
    if (text.length >= shown.length * SHOWN_GROWTH || heardAt - shown.at >= SHOWN_EVERY_MS) show()
  }
  run.signal.throwIfAborted()
  run.signal.addEventListener('abort', abort)
  try {
    const answering = orStop(run, countedCall(run, { ...question, signal: stop.signal, onChunk }))
    for (let left = SILENCE_MS; left > 0; left = Math.min(heardAt + SILENCE_MS, startedAt + ATTEMPT_MS) - clock.now()) {
      const answer = await within(clock, left, answering)
      if (answer === TIMED_OUT) continue
      show()
      return answer
    }
    throw new ModelError('unavailable', 'The model did not answer in time.')
  } catch (error) {
    abort()
    throw error
  } finally {
    run.signal.removeEventListener('abort', abort)
  }
}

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

async function timedAttempt(run: Run, question: Question, number: number, onText: OnText): Promise<Outcome> {
  const { agent, clock, log } = run.services
  const startedAt = clock.now()
  try {
    const answer = await inSpan('model', { 'turnkeep.attempt': number }, () => attempt(run, question, onText))
    count('tokens', answer.usage.inputTokens, { direction: 'input' })
    count('tokens', answer.usage.outputTokens, { direction: 'output' })
    if (answer.warnings?.length) log('warn', 'model.warned', { threadId: run.thread.id, about: answer.warnings })
    return { ...answer, durationMs: clock.now() - startedAt, fallback: question.fallback }
  } catch (error) {
    if (!(error instanceof ModelError) || run.signal.aborted) throw error
    error.durationMs = clock.now() - startedAt
    // An error about a stream may quote the piece that it could not read, which no check has seen.
    const { cause } = error as { cause?: { statusCode?: number } }
    if (agent.beforeReply && cause && !((cause.statusCode ?? 0) >= 400))
      error.message = `The model call failed with ${errorCode(cause)}.`
    return error
  }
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
