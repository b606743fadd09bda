import { ModelError, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { errorCode } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { isLeased } from '../../protocol/lease'
import { addEvent } from '../../record/logs/journal'
import { jittered } from '../../record/ports'
import { addUsage } from '../../record/usage'
import { assertNotPaused } from '../controls/in-turn'
import { countedCall } from '../controls/spending'
import type { Run } from '../run'
import { orStop } from '../stopping'
import { count, inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

export interface Patience {
  attempts: number
  /** No attempt begins later than this after the first. */
  withinMs: number
}

export const PATIENTLY: Patience = { attempts: 6, withinMs: 180_000 }
/** Long enough for a quota by the minute to be renewed. */
export const BRIEFLY: Patience = { attempts: 3, withinMs: 65_000 }
export const ONCE: Patience = { attempts: 1, withinMs: 0 }

const SHORT_PAUSE_MS = 10_000
const SILENCE_MS = 120_000
const ATTEMPT_MS = 600_000
const SHOWN_GROWTH = 1.01
const SHOWN_EVERY_MS = 50

export type Question = Omit<ModelRequest, 'signal' | 'onChunk'>
/** The duration is that of the attempt that was answered. */
export type TimedAnswer = ModelAnswer & { durationMs: number }
export type Outcome = TimedAnswer | ModelError

const recorded = new WeakSet<Outcome>()

async function attempt(run: Run, question: Question, onText: (text: string) => void): Promise<ModelAnswer> {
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

/** The model's answer, or why there is none. `onText` gets all of the present attempt's text so far. */
export async function askModel(
  run: Run,
  question: Question,
  patience: Patience,
  onText: (text: string) => void = () => undefined,
): Promise<Outcome> {
  const { agent, clock, ids, log } = run.services
  let deadline = clock.now() + patience.withinMs
  for (let attempts = 1; ; attempts++) {
    await assertNotPaused(run)
    const startedAt = clock.now()
    try {
      const answer = await inSpan('model', { 'turnkeep.attempt': attempts }, () => attempt(run, question, onText))
      count('tokens', answer.usage.inputTokens, { direction: 'input' })
      count('tokens', answer.usage.outputTokens, { direction: 'output' })
      if (answer.warnings?.length) log('warn', 'model.warned', { threadId: run.thread.id, about: answer.warnings })
      return { ...answer, durationMs: clock.now() - startedAt }
    } catch (error) {
      if (!(error instanceof ModelError) || run.signal.aborted) throw error
      error.durationMs = clock.now() - startedAt
      // An error about a stream may quote the piece that it could not read, which no check has seen.
      const { cause } = error as { cause?: { statusCode?: number } }
      if (agent.beforeReply && cause && !((cause.statusCode ?? 0) >= 400))
        error.message = `The model call failed with ${errorCode(cause)}.`
      if (error.kind !== 'unavailable' || attempts === patience.attempts) return error
      const pause = error.retryAfterMs ?? jittered(ids, 250 * 2 ** attempts)
      // A lease that has run out means that this instance stood still, which is no fault of the model.
      if (!isLeased(run.thread.head, clock.now())) deadline = clock.now() + patience.withinMs
      if (clock.now() + pause > deadline) return error
      await recordRetry(run, attempts, error)
      await clock.sleep(pause, run.signal, { backoff: true })
    }
  }
}
