// The content filter may object to the history and not to the turn, and would then stop every later turn too.
import type { ModelMessage } from 'ai'
import { ModelError } from '../../agent/model/ports'
import { notice } from '../../protocol/turns/prompt'
import type { Run } from '../run'
import { bareQuestion } from './compaction'
import { askModel, isUnavailable, QUICKLY, setAside, type Outcome, type Question } from './model-retry'

export const HARMLESS = notice('This only tests the connection. Answer "OK".')

/** An answer that the filter cut short has no cause: the server took its prompt. */
export function isFilteredPrompt(outcome: Outcome): boolean {
  return outcome instanceof ModelError && outcome.kind === 'filtered' && outcome.cause !== undefined
}

/**
 * Whether the filter stops the history before a harmless message, and lets that message through alone. The turn is not
 * tried without the history, since what the filter stops in the two together must stay stopped.
 */
export async function filterStopsHistory(
  run: Run,
  asking: Omit<Question, 'messages'>,
  history: ModelMessage[],
): Promise<boolean> {
  const probe = async (before: ModelMessage[]): Promise<Outcome> => {
    const outcome = await askModel(run, bareQuestion(asking, [...before, HARMLESS]), QUICKLY)
    if (isUnavailable(outcome)) throw outcome
    await setAside(run, outcome)
    return outcome
  }
  return history.length > 0 && isFilteredPrompt(await probe(history)) && !((await probe([])) instanceof ModelError)
}
