// Counts the tokens of one call of the model, towards usage and budgets.
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError, type ModelAnswer, type Question } from '../../agent/model/ports'
import { tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { activeTurn } from '../../protocol/draft'
import type { Usage } from '../../record/views'
import type { Run } from '../run/run'
import { perTurn } from '../run/turn-context'

/** The first call that is counted also counts the turn. */
const turnCount = perTurn(() => ({ hasCall: false }))

const estimateOf = ({ instructions, messages }: Question): number => tokensInText(instructions) + tokensIn(messages)

/** A service that is down, throttles or rejects a request does no work on it. Its filter does. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof ModelError) || error.kind === 'filtered' || error.cause === undefined) return false
  return (error.status ?? Infinity) >= 400
}

interface TokenCount {
  noteChunk(delta: string): void
  noteAnswer(answer: ModelAnswer): void
  /** The call has failed or been aborted, so its tokens are estimated. */
  noteFailure(error: unknown): void
}

/** Only the first end of the call is counted. */
export function countTokens(run: Run, question: Question): TokenCount {
  const { controls, modelName, version } = run.services
  const active = activeTurn(run.thread)
  const counted = turnCount(run)
  let hasEnded = false
  let [chunks, textTokens] = [0, 0]
  const count = (modelId: string, usage: Usage): void => {
    if (hasEnded) return
    hasEnded = true
    const beginsTurn = !counted.hasCall && active.modelSteps === 0 && !run.thread.head.parent
    counted.hasCall = true
    controls.meter.count(active, modelId, usage, beginsTurn, version)
  }
  return {
    noteChunk(delta) {
      chunks++
      textTokens += tokensInText(delta)
    },
    noteAnswer: ({ modelId = '', usage }) => count(modelId, usage),
    noteFailure(error) {
      if (textTokens === 0 && wasTurnedAway(error)) return
      // Reasoning and a call's arguments come as chunks without text, of a token or more each.
      const outputTokens = Math.ceil(Math.max(chunks, textTokens))
      count(question.model?.modelId ?? modelName, { inputTokens: Math.ceil(estimateOf(question)), outputTokens })
    },
  }
}

/** Gives by how much the model's count of a prompt exceeds our estimate, or undefined if it told us nothing. */
export function uncountedIn(question: Question, answer: ModelAnswer): number | undefined {
  const { messages } = question
  const { inputTokens } = answer.usage
  const estimated = estimateOf(question)
  // Far too few means a server that does not count, or one that silently drops old messages.
  const isTooFew =
    inputTokens < estimated / 2 &&
    inputTokens < estimateOf({ ...question, messages: plainest(messages) ?? messages }) / 2
  return answer.ranProviderTools || isTooFew ? undefined : Math.round(inputTokens - estimated)
}
