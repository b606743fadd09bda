// One call of one model, with its time limits, the counting of its tokens, its span and its metrics.
import { ModelError, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { errorCode } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { type Usage } from '../../record/views'
import type { Run } from '../run/run'
import { orStop } from '../run/stopping'
import { count, inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

const SILENCE_MS = 120_000
const ATTEMPT_MS = 600_000
const SHOWN_GROWTH = 1.01
const SHOWN_EVERY_MS = 50

export type Question = Omit<ModelRequest, 'signal' | 'onChunk'>
/** All of a question but its messages. */
export type Asking = Omit<Question, 'messages'>
/** The duration is that of the attempt that was answered. */
export type TimedAnswer = ModelAnswer & Pick<ModelRequest, 'fallback'> & { durationMs: number }
export type ModelOutcome = TimedAnswer | ModelError
export type OnText = (text: string) => void

const countedTurns = new WeakMap<Run, number>()

/** A service that is down, throttles or rejects a request does no work on it. Its filter does. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof ModelError) || error.kind === 'filtered' || error.cause === undefined) return false
  const { statusCode = Infinity } = error.cause as { statusCode?: number }
  return statusCode >= 400
}

/** Calls the model, and counts its tokens once it ends or `request.signal` aborts. Without an answer they are estimated. */
async function countedCall(run: Run, request: ModelRequest): Promise<ModelAnswer> {
  const { callModel, controls, modelName, version } = run.services
  const { signal, instructions, messages, model } = request
  const active = activeTurn(run.thread)
  let isCounted = false
  let [chunks, textTokens] = [0, 0]
  const count = (modelId: string, usage: Usage): void => {
    if (isCounted) return
    isCounted = true
    const beginsTurn = active.modelSteps === 0 && !run.thread.head.parent && countedTurns.get(run) !== active.turn
    countedTurns.set(run, active.turn)
    controls.meter.count(active, modelId, usage, beginsTurn, version)
  }
  const estimate = (): void =>
    count(model?.modelId ?? modelName, {
      inputTokens: Math.ceil(tokensInText(instructions) + tokensIn(messages)),
      // Reasoning and a call's arguments come as chunks without text, of a token or more each.
      outputTokens: Math.ceil(Math.max(chunks, textTokens)),
    })
  const onChunk = (delta: string): void => {
    chunks++
    textTokens += tokensInText(delta)
    request.onChunk(delta)
  }

  signal.addEventListener('abort', estimate)
  try {
    const answer = await callModel({ ...request, onChunk })
    count(answer.modelId ?? '', answer.usage)
    return answer
  } catch (error) {
    if (textTokens > 0 || !wasTurnedAway(error)) estimate()
    throw error
  } finally {
    signal.removeEventListener('abort', estimate)
  }
}

async function callWithinLimits(run: Run, question: Question, onText: OnText): Promise<ModelAnswer> {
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

export async function timedAttempt(
  run: Run,
  question: Question,
  number: number,
  onText: OnText,
): Promise<ModelOutcome> {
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
    return { ...answer, durationMs, fallback: question.fallback }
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
