// What to do when a prompt fails for no known cause. A shorter one may get an answer, but that alone proves nothing:
// throttling may just have ended. So the history is replaced only if the whole prompt is refused again after that, and
// once more after all of it has been accepted piece by piece, which rules out both its content and a lack of quota.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { newestWithin, tokensIn } from '../../agent/model/prompt-size'
import { notice } from '../../protocol/turns/prompt'
import type { Run } from '../run'
import type { Compaction } from './compaction'
import type { Conversation } from './conversation'
import { askModel, BRIEFLY, ONCE, PATIENTLY, setAside, type Outcome, type Patience, type Question } from './model-retry'

/** No model's window is smaller, so a history below this is not what makes a prompt too long. */
const LONG_TOKENS = 1000
const SHARES = [1 / 2, 1 / 4, 1 / 8, 0]
const LEFT_OUT = notice('Earlier messages are left out here. Ask about them, rather than guess or do anything again.')

interface Prompt {
  asking: Omit<Question, 'messages'>
  conversation: Conversation
  askWhole(patience: Patience): Promise<Outcome>
  shrink(plan: Compaction): Promise<boolean>
}

/** Some servers answer an overflow with a stream that holds nothing at all. */
export function isInDoubt(outcome: Outcome): boolean {
  if (outcome instanceof ModelError) return outcome.promptInDoubt
  return !outcome.message && outcome.usage.outputTokens === 0
}

const isAnswer = (outcome: Outcome): boolean => !(outcome instanceof ModelError) && outcome.message !== undefined

/** The history in ever smaller forms. `isCut` is false for the one that lacks only files and the like. */
function* lesserHistories(
  history: ModelMessage[],
  first: Outcome,
): Generator<{ part: ModelMessage[]; isCut: boolean }> {
  const plain = plainest(history)
  const isRefused = first instanceof ModelError && first.kind !== 'unavailable'
  if (plain && isRefused) yield { part: plain, isCut: false }
  const tokens = tokensIn(history)
  if (tokens < LONG_TOKENS) return
  let tried = history.length
  for (const share of SHARES) {
    const part = newestWithin(history, { tokens: tokens * share })
    if (part.length < tried) yield { part: [LEFT_OUT, ...((isRefused && plainest(part)) || part)], isCut: true }
    tried = part.length
  }
}

/** `shorter` answered a prompt that held `acceptedTokens` of the history. It is the last resort. */
async function settleCause(run: Run, prompt: Prompt, shorter: Outcome, acceptedTokens?: number): Promise<Outcome> {
  let whole = await prompt.askWhole(BRIEFLY)
  const askAgain = async (patience: Patience): Promise<void> => {
    await setAside(run, whole)
    whole = await prompt.askWhole(patience)
  }
  if (isInDoubt(whole) && acceptedTokens !== undefined) {
    await setAside(run, whole)
    const shrunk = await prompt.shrink({
      keepTokens: acceptedTokens / 2,
      pieceTokens: Math.max(acceptedTokens, tokensIn(prompt.conversation.history) / 8),
      isStillNeeded: () => askAgain(BRIEFLY).then(() => isInDoubt(whole)),
    })
    if (shrunk) await askAgain(PATIENTLY)
  }
  // What the filter stops is not answered by a way around it.
  const stands = isAnswer(whole) || (whole instanceof ModelError && whole.kind === 'filtered')
  await setAside(run, stands ? shorter : whole)
  if (!stands) run.services.log('warn', 'model.shortened', { threadId: run.thread.id })
  return stands ? whole : shorter
}

export async function tryShorter(run: Run, first: Outcome, prompt: Prompt): Promise<Outcome> {
  const { history, turn } = prompt.conversation
  let outcome = first
  for (const { part, isCut } of lesserHistories(history, first)) {
    await setAside(run, outcome)
    // Its text is not shown as it grows, since a better answer may follow.
    outcome = await askModel(run, { ...prompt.asking, messages: [...part, ...turn] }, ONCE)
    if (isAnswer(outcome)) return settleCause(run, prompt, outcome, isCut ? tokensIn(part) : undefined)
    if (!isInDoubt(outcome)) break
  }
  return outcome
}
