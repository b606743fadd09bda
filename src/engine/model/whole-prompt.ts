// Asks with the whole conversation, and makes room first or afterwards when that is known to be too long.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { MAX_MESSAGES, messagesIn, tokensIn, tokensInText } from '../../agent/model/prompt-size'
import type { Run } from '../run'
import { compact } from './compaction'
import { conversationOf, type Conversation } from './conversation'
import { filterStopsHistory, isFilteredPrompt } from './filtered-history'
import {
  askModel,
  QUICKLY,
  setAside,
  type Outcome,
  type Patience,
  type Question,
  type TimedAnswer,
} from './model-retry'
import { answersLittle, mayBeThePrompt, tryShorter } from './shorter-prompt'

/** Shares of the window: history is summarised above the first, down to the second, in pieces of the third. */
const COMPACT_ABOVE = 0.8
const KEEP = 0.25
const PIECE = 0.6
/** A piece that the filter stops is lost, so there the pieces are this share of the history. */
const FILTERED_PIECE = 1 / 8

type Asking = Omit<Question, 'messages'>

function isNearlyFull({ services, thread }: Run, { instructions }: Asking, { history, turn }: Conversation): boolean {
  // One message is the instructions.
  if (messagesIn(history) + messagesIn(turn) + 1 > MAX_MESSAGES) return true
  const historyTokens = tokensIn(history) + (thread.head.history.uncountedTokens ?? 0)
  const tokens = historyTokens + tokensInText(instructions) + tokensIn(turn)
  // If the turn itself is what fills the window, summarising again would gain nothing.
  const gains = history.length > 1 && historyTokens > services.contextTokens * 2 * KEEP
  return gains && tokens > services.contextTokens * (thread.head.history.summaryWithheld ? 1 : COMPACT_ABOVE)
}

/** By how much the model's count of a prompt exceeds our estimate, or undefined if it told us nothing. */
function uncountedIn({ instructions }: Asking, messages: ModelMessage[], answer: TimedAnswer): number | undefined {
  const { inputTokens } = answer.usage
  const estimate = (counted: ModelMessage[]): number => tokensInText(instructions) + tokensIn(counted)
  const estimated = estimate(messages)
  // Far too few means a server that does not count, or one that silently drops old messages.
  const isTooFew = inputTokens < estimated / 2 && inputTokens < estimate(plainest(messages) ?? messages) / 2
  return answer.ranProviderTools || isTooFew ? undefined : Math.round(inputTokens - estimated)
}

/** The answer to the running turn, or the `ModelError` that ends it. `before` and `after` frame it in this prompt only. */
export async function answerTurn(
  run: Run,
  asking: Asking,
  onText: (text: string) => void,
  { before, after }: { before: ModelMessage[]; after: ModelMessage[] },
): Promise<TimedAnswer & { uncountedTokens?: number }> {
  const read = async (): Promise<Conversation> => {
    const stored = await conversationOf(run.thread)
    return { ...stored, turn: [...before, ...stored.turn, ...after] }
  }
  let conversation = await read()
  const isModelUp = await answersLittle(run, asking, conversation)
  const askWhole = async (patience: Patience): Promise<Outcome & { uncountedTokens?: number }> => {
    const messages = [...conversation.history, ...conversation.turn]
    const outcome = await askModel(run, { ...asking, messages }, patience, onText)
    if (outcome instanceof ModelError) return outcome
    return { ...outcome, uncountedTokens: uncountedIn(asking, messages, outcome) }
  }
  const shrink = async (plan: Parameters<typeof compact>[2]): Promise<boolean> => {
    const shrunk = await compact(run, asking, plan)
    if (shrunk) conversation = await read()
    return shrunk
  }
  const keep = (share: number, canWait = false): Promise<boolean> => {
    // When the model reports overflow, its window may be far smaller than the setting says.
    const scale = Math.min(run.services.contextTokens, tokensIn(conversation.history))
    return shrink({ keepTokens: scale * share, pieceTokens: scale * PIECE, canWait, isModelUp })
  }

  if (isNearlyFull(run, asking, conversation)) await keep(KEEP, !run.thread.head.history.summaryWithheld)
  let outcome = await askWhole(QUICKLY)
  for (const share of [KEEP, 0]) {
    if (!(outcome instanceof ModelError) || outcome.kind !== 'overflow') break
    // The history is not given up for an input that may be too long by itself.
    if (tokensIn(conversation.history) * (share > 0 ? 2 : 1) <= tokensIn(conversation.turn)) break
    await setAside(run, outcome)
    if (!(await keep(share))) break
    outcome = await askWhole(QUICKLY)
  }
  // The summary may repeat what the filter objects to, and is then given up in its turn.
  for (let round = 0; round < 2 && isFilteredPrompt(outcome); round++) {
    if (!(await filterStopsHistory(run, asking, conversation.history))) break
    await setAside(run, outcome)
    if (!(await shrink({ keepTokens: 0, pieceTokens: tokensIn(conversation.history) * FILTERED_PIECE }))) break
    outcome = await askWhole(QUICKLY)
  }
  if (mayBeThePrompt(outcome, isModelUp))
    outcome = await tryShorter(run, outcome, { asking, conversation, askWhole, shrink })
  if (outcome instanceof ModelError) throw outcome
  return outcome
}
