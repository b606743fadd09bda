// What a running turn asks of the controls, and what it tells them: its tools' times and its model's tokens.
import { ModelError, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { timedName } from '../../protocol/advance'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import { activeTurn } from '../../protocol/draft'
import { PausedError } from '../../protocol/hold'
import type { Call } from '../../record/head'
import type { Usage } from '../../record/views'
import type { Controls } from '../../threads/controls/controls'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { TIMED_OUT, within } from '../time-limit'

/** No request lasts longer, so a call that does is simply slow. */
const TIMED_MS = 10_000

/** An instance that has never read the controls waits for them. If they do not come, the next worker gets the turn. */
export function currentControls({ services: { clock, controls } }: Run): Promise<Controls> {
  return retry({ clock }, () => controls.current())
}

export async function assertNotPaused(run: Run): Promise<void> {
  if ((await currentControls(run)).paused) throw new PausedError()
}

/** Times a call. One that outlasts its request is reported at once, since the platform may stop this instance. */
export async function timeCall(
  { services, deadline, thread }: Run,
  { toolName, timeoutMs }: Call,
  running: Promise<AttemptOutcome>,
): Promise<void> {
  const { clock, controls } = services
  const name = timedName(thread.head, toolName)
  const startedAt = clock.now()
  const outcome = await within(clock, Math.min(deadline.until - startedAt, TIMED_MS), running)
  const tookMs = outcome === TIMED_OUT ? timeoutMs : clock.now() - startedAt
  // A call that fails quickly says nothing of one that works.
  const worked = outcome !== TIMED_OUT && (outcome.kind === 'returned' || outcome.kind === 'inProgress')
  if (worked || tookMs > (controls.toolTimes.slowest(name) ?? 1000)) controls.toolTimes.note(name, tookMs)
  if (outcome === TIMED_OUT) await controls.flush().catch(() => undefined)
}

const countedTurns = new WeakMap<Run, number>()

/** A service that is down, throttles or rejects a request does no work on it. Its filter does. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof ModelError) || error.kind === 'filtered' || error.cause === undefined) return false
  const { statusCode = Infinity } = error.cause as { statusCode?: number }
  return statusCode >= 400
}

/** Calls the model, and counts its tokens once it ends or `request.signal` aborts. Without an answer they are estimated. */
export async function countedCall(run: Run, request: ModelRequest): Promise<ModelAnswer> {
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
