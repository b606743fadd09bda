// Counts each call of the model: by the model's own figures if it answered, and otherwise by an estimate.
import { ModelError, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { activeTurn } from '../../protocol/draft'
import type { Usage } from '../../record/views'
import type { Run } from '../run/run'

const countedTurns = new WeakMap<Run, number>()

/** A service that is down, throttles or rejects a request does no work on it. Its filter does. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof ModelError) || error.kind === 'filtered' || error.cause === undefined) return false
  const { statusCode = Infinity } = error.cause as { statusCode?: number }
  return statusCode >= 400
}

/** Calls the model, and counts what that has cost as soon as it ends or `request.signal` aborts. */
export async function countedCall(run: Run, request: ModelRequest): Promise<ModelAnswer> {
  const { callModel, controls, modelName } = run.services
  const { signal, instructions, messages, model } = request
  const active = activeTurn(run.thread)
  let isCounted = false
  let [chunks, textTokens] = [0, 0]
  const count = (modelId: string, usage: Usage): void => {
    if (isCounted) return
    isCounted = true
    const beginsTurn = active.modelSteps === 0 && !run.thread.head.parent && countedTurns.get(run) !== active.turn
    countedTurns.set(run, active.turn)
    controls.meter.count(active, modelId, usage, beginsTurn)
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
