import { ModelError, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { activeTurn } from '../../protocol/draft'
import { isLeased } from '../../protocol/lease'
import { addEvent } from '../../record/journal'
import { jittered } from '../../record/ports'
import type { Run } from '../run'
import { count, inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

const MAX_ATTEMPTS = 6
/** No attempt begins later than this after the first. */
const DEADLINE_MS = 180_000
const SILENCE_MS = 120_000
const ATTEMPT_MS = 600_000
const SHOWN_GROWTH = 1.01
const SHOWN_EVERY_MS = 50

export type Question = Pick<ModelRequest, 'instructions' | 'messages' | 'tools'>

async function attempt(run: Run, question: Question, onText: (text: string) => void): Promise<ModelAnswer> {
  const { clock, callModel } = run.services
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
    const answering = callModel({ ...question, signal: stop.signal, onChunk })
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

/** A whole answer, or a `ModelError`. `onText` gets all of the present attempt's text so far. */
export async function askModel(
  run: Run,
  question: Question,
  onText: (text: string) => void = () => undefined,
): Promise<ModelAnswer> {
  const { clock, ids, log } = run.services
  let deadline = clock.now() + DEADLINE_MS
  for (let attempts = 1; ; attempts++) {
    try {
      const answer = await inSpan('model', { 'turnkeep.attempt': attempts }, () => attempt(run, question, onText))
      count('tokens', answer.usage.inputTokens, { direction: 'input' })
      count('tokens', answer.usage.outputTokens, { direction: 'output' })
      if (answer.warnings?.length) log('warn', 'model.warned', { threadId: run.thread.id, about: answer.warnings })
      return answer
    } catch (error) {
      if (!(error instanceof ModelError) || error.kind !== 'unavailable' || attempts === MAX_ATTEMPTS) throw error
      const pause = error.retryAfterMs ?? jittered(ids, 250 * 2 ** attempts)
      // A lease that has run out means that this instance stood still, which is no fault of the model.
      if (!isLeased(run.thread.head, clock.now())) deadline = clock.now() + DEADLINE_MS
      if (clock.now() + pause > deadline) throw error
      const event = { type: 'retry', cause: 'model', attempt: attempts, detail: error.message.slice(0, 200) } as const
      await run.save((draft) => addEvent(draft, activeTurn(draft).turn, event))
      await clock.sleep(pause, run.signal, { backoff: true })
    }
  }
}
