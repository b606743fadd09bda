// Asks the model one question, within its time limits, and passes its text on as it comes.
import { ModelError, type ModelAnswer, type Question } from '../../agent/model/ports'
import { errorCode } from '../../errors'
import type { Run } from '../run/run'
import { orStop } from '../run/stopping'
import { count, inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'
import type { ModelOutcome } from './outcome'
import { QUICKLY, withRetriesAndFallbacks, type Patience } from './retries'
import { countTokens, uncountedIn } from './token-count'

const SILENCE_MS = 120_000
const ATTEMPT_MS = 600_000
const SHOWN_GROWTH = 1.01
const SHOWN_EVERY_MS = 50

/** Gets all of the present attempt's text so far. */
export type OnText = (text: string) => void

/** The answer of the turn's model or of a fallback, or why there is none. */
export function askModel(run: Run, question: Question, patience: Patience, onText?: OnText): Promise<ModelOutcome> {
  return withRetriesAndFallbacks(run, question, patience, (asked, number, onSpoken) =>
    timedAttempt(run, asked, number, (text) => {
      onSpoken()
      onText?.(text)
    }),
  )
}

/** Asks a step's whole prompt as it now stands, and streams the answer. */
export function askPrompt(
  { run, question, onText }: { run: Run; question: Question; onText: OnText | undefined },
  patience = QUICKLY,
): Promise<ModelOutcome> {
  return askModel(run, question, patience, onText)
}

async function timedAttempt(run: Run, question: Question, number: number, onText: OnText): Promise<ModelOutcome> {
  const { agent, clock, log } = run.services
  const startedAt = clock.now()
  // A question that was asked ahead of its commit has its answer shown, and used, only once that commit stands.
  const { confirmed } = run
  const show: OnText = (text) => void confirmed.then(() => onText(text)).catch(() => undefined)
  try {
    const answer = await inSpan('model', { 'turnkeep.attempt': number }, () => callWithinLimits(run, question, show))
    count('tokens', answer.usage.inputTokens, { direction: 'input' })
    count('tokens', answer.usage.outputTokens, { direction: 'output' })
    if (answer.warnings?.length) log('warn', 'model.warned', { threadId: run.thread.id, about: answer.warnings })
    for (const tool of answer.refusedTools ?? []) log('warn', 'toolset.toolRefused', { threadId: run.thread.id, tool })
    const durationMs = clock.now() - startedAt
    await confirmed
    const uncountedTokens = uncountedIn(question, answer)
    return { ...answer, kind: 'answered', durationMs, uncountedTokens, fallback: question.fallback }
  } catch (error) {
    if (!(error instanceof ModelError) || run.signal.aborted) throw error
    error.durationMs = clock.now() - startedAt
    // An error about a stream may quote the piece that it could not read, which no check has seen.
    if (agent.beforeReply && error.cause && (error.status ?? 0) < 400)
      error.message = `The model call failed with ${errorCode(error.cause)}.`
    return error
  }
}

/** `callModel` makes the request, with the AI SDK's `streamText`. */
async function callWithinLimits(run: Run, question: Question, onText: OnText): Promise<ModelAnswer> {
  const { callModel, clock } = run.services
  run.signal.throwIfAborted()
  const tokens = countTokens(run, question)
  const stop = new AbortController()
  const abort = (reason: unknown): void => {
    tokens.noteFailure(reason)
    stop.abort()
  }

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
    tokens.noteChunk(delta)
    heardAt = clock.now()
    text += delta
    // Showing costs as much as the text is long, so a long one is not shown anew for each small piece.
    if (text.length >= shown.length * SHOWN_GROWTH || heardAt - shown.at >= SHOWN_EVERY_MS) show()
  }

  run.signal.addEventListener('abort', abort)
  try {
    const answering = orStop(run, callModel({ ...question, signal: stop.signal, onChunk }))
    for (let left = SILENCE_MS; left > 0; left = Math.min(heardAt + SILENCE_MS, startedAt + ATTEMPT_MS) - clock.now()) {
      const answer = await within(clock, left, answering)
      if (answer === TIMED_OUT) continue
      tokens.noteAnswer(answer)
      show()
      return answer
    }
    throw new ModelError('unavailable', 'The model did not answer in time.')
  } catch (error) {
    abort(error)
    throw error
  } finally {
    run.signal.removeEventListener('abort', abort)
  }
}
