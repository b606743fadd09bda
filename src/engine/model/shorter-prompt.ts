// What to do when a prompt fails for no known cause. A shorter one may get an answer, but that alone proves nothing:
// throttling may just have ended. So the history is replaced only if the whole prompt is refused again after that, and
// once more after all of it has been accepted piece by piece, which rules out both its content and a lack of quota.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { BYTES_PER_TOKEN, newestWithin, tokensIn } from '../../agent/model/prompt-size'
import { isPromptSuspect } from '../../protocol/holds/outages'
import { recordOmissions } from '../../protocol/turns/model-steps'
import type { Omission } from '../../record/head'
import * as forModel from '../../words/for-model'
import type { Run } from '../run/run'
import {
  askModel,
  BRIEFLY,
  isUnavailable,
  ONCE,
  QUICKLY,
  setAside,
  type Asking,
  type ModelOutcome,
  type Patience,
} from './ask-model'
import { bareQuestion, type Compaction } from './compaction'
import type { History, ModelView } from './conversation'

/** No model's window is smaller, so a history below this is not what makes a prompt too long. */
const LONG_TOKENS = 1000
/** No quota by the minute takes this long to be renewed. */
const LONG_WAIT_MS = 600_000
const SHARES = [1 / 2, 1 / 4, 1 / 8, 0]
const AGAIN: Patience = { ...BRIEFLY, isTrial: true }

interface Prompt {
  asking: Asking
  conversation: ModelView
  askWhole(patience: Patience): Promise<ModelOutcome>
  shrink(plan: Compaction): Promise<boolean>
}

/** Some servers answer an overflow with a stream that holds nothing at all. */
function isInDoubt(outcome: ModelOutcome): boolean {
  if (outcome instanceof ModelError) return outcome.promptInDoubt
  return !outcome.message && outcome.usage.outputTokens === 0
}

const isAnswer = (outcome: ModelOutcome): boolean => !(outcome instanceof ModelError) && outcome.message !== undefined

const isFiltered = (outcome: ModelOutcome): boolean => outcome instanceof ModelError && outcome.kind === 'filtered'

/** Asks a harmless question after these messages, to learn what the model accepts. Throws if the model is down. */
async function probe(run: Run, asking: Asking, before: ModelMessage[]): Promise<ModelOutcome> {
  const outcome = await askModel(run, bareQuestion(asking, [...before, forModel.CONNECTION_TEST]), QUICKLY)
  if (isUnavailable(outcome)) throw outcome
  await setAside(run, outcome)
  return outcome
}

/** A long prompt that keeps getting 429 or 500 is tried again only after a tiny one. */
export async function answersLittle(run: Run, asking: Asking, { history }: ModelView): Promise<boolean> {
  if (!isPromptSuspect(run.thread.head, run.services.clock.now()) || tokensIn(history) < LONG_TOKENS) return false
  await probe(run, asking, [])
  return true
}

/** An answer that the filter cut short has no cause, because the server took its prompt. */
export const isFilteredPrompt = (outcome: ModelOutcome): boolean =>
  isFiltered(outcome) && (outcome as Error).cause !== undefined

/**
 * A content filter that objects to the history would stop every later turn too. The turn is not tried without the
 * history, since what the filter stops in the two together must stay stopped.
 */
export async function filterStopsHistory(run: Run, asking: Asking, history: ModelMessage[]): Promise<boolean> {
  if (history.length === 0 || !isFilteredPrompt(await probe(run, asking, history))) return false
  return !((await probe(run, asking, [])) instanceof ModelError)
}

/** A 429 or a 500 is taken for an outage, unless the model has just answered or names a wait that no quota explains. */
export function mayBeThePrompt(outcome: ModelOutcome, isModelUp: boolean): boolean {
  return isInDoubt(outcome) && (!isUnavailable(outcome) || isModelUp || (outcome.retryAfterMs ?? 0) > LONG_WAIT_MS)
}

/** The history in ever smaller forms. */
function* lesserHistories(history: ModelMessage[], isRefused: boolean): Generator<ModelMessage[]> {
  const tokens = tokensIn(history)
  if (tokens < LONG_TOKENS) return
  let tried = history.length
  for (const share of SHARES) {
    const part = newestWithin(history, { tokens: tokens * share })
    if (part.length < tried) yield [forModel.EARLIER_LEFT_OUT, ...((isRefused && plainest(part)) || part)]
    tried = part.length
  }
}

/** A harmless message that is somewhat longer than these. */
function asLongAs(messages: ModelMessage[]): ModelMessage {
  const filler = 'a 1 '.repeat(Math.ceil((tokensIn(messages) * BYTES_PER_TOKEN) / 3))
  return { role: 'user', content: `${filler}\n${forModel.CONNECTION_TEST.content}` }
}

type Accepts = (omitted: Omission[]) => Promise<boolean>

/** The model accepts the prompt without all of the candidates. Gives the one that it refuses, or else the fewest of the oldest. */
async function fewestOf(candidates: Omission[], accepts: Accepts): Promise<Omission[]> {
  let [tooFew, enough] = [0, candidates.length]
  while (enough - tooFew > 1) {
    // It starts small because a refusal costs nothing, and an answer does.
    const count = Math.min(2 * tooFew + 1, Math.floor((tooFew + enough) / 2))
    if (await accepts(candidates.slice(0, count))) enough = count
    else tooFew = count
  }
  const last = candidates.slice(enough - 1, enough)
  return enough > 1 && (await accepts(last)) ? last : candidates.slice(0, enough)
}

/** The sealed reasoning and the files that must go. Empty if they are not why the model refuses the prompt. */
async function refusedParts({ sealed, files }: History['omissible'], accepts: Accepts): Promise<Omission[]> {
  if (sealed.length > 0 && (await accepts(sealed))) return sealed
  if (files.length === 0) return []
  for (const others of sealed.length > 0 ? [[], sealed] : [[]]) {
    const acceptsWithout: Accepts = (some) => accepts([...others, ...some])
    if (await acceptsWithout(files)) return [...others, ...(await fewestOf(files, acceptsWithout))]
  }
  return []
}

/** The search for why the model does not answer one prompt. Its calls show no text, since a better answer may follow. */
export class Search {
  /** The latest answer to a prompt that held less than the whole. */
  #answer: ModelOutcome | undefined

  constructor(
    private readonly run: Run,
    private readonly prompt: Prompt,
    private whole: ModelOutcome,
  ) {}

  result(): Promise<ModelOutcome> {
    return this.#search().catch((error: unknown) =>
      error instanceof ModelError ? this.#end(error) : Promise.reject(error),
    )
  }

  async #search(): Promise<ModelOutcome> {
    const { history, without } = this.prompt.conversation
    const isRefused = this.whole instanceof ModelError && !isUnavailable(this.whole)
    const parts = isRefused ? await refusedParts(without([]).omissible, this.#acceptsWithout) : []
    if (parts.length > 0) return (await this.#isRefusedAgain()) ? this.#omit(parts) : this.#end(this.whole)

    for (const part of lesserHistories(history, isRefused)) {
      if (await this.#accepts(part)) return this.#settleCause(tokensIn(part))
    }
    return this.whole
  }

  /** The model has answered with `acceptedTokens` of the history. */
  async #settleCause(acceptedTokens: number): Promise<ModelOutcome> {
    const { history, turn, without } = this.prompt.conversation
    if (!(await this.#isRefusedAgain())) return this.#end(this.whole)
    // The history is not too long if it leaves room for another message of this size. A filter may be what refuses both.
    const padded = await this.#ask([...history, asLongAs(turn)])
    await setAside(this.run, padded)
    if (!isInDoubt(padded)) return this.#end(this.whole)

    await setAside(this.run, this.whole)
    const shrunk = await this.prompt.shrink({
      keepTokens: acceptedTokens / 2,
      pieceTokens: Math.max(acceptedTokens, tokensIn(history) / 8),
      isModelUp: true,
      isStillNeeded: () => this.#isRefusedAgain(),
    })
    if (shrunk) await this.#isRefusedAgain()
    // Throttling is waited out, and what the filter stops is not answered by a way around it.
    if (isAnswer(this.whole) || isFiltered(this.whole) || isUnavailable(this.whole)) return this.#end(this.whole)

    // A history that could not even be summarised may hold one message that the model refuses.
    const messages = shrunk ? [] : await fewestOf(without([]).omissible.messages, this.#acceptsWithout)
    if (messages.length === 1 && (await this.#acceptsWithout(messages))) return this.#omit(messages)
    this.run.services.log('warn', 'model.shortened', { threadId: this.run.thread.id })
    return this.#end(this.#answer ?? this.whole)
  }

  async #isRefusedAgain(): Promise<boolean> {
    await setAside(this.run, this.whole)
    this.whole = await this.prompt.askWhole(AGAIN)
    return isInDoubt(this.whole)
  }

  /** Throws if the filter or an outage gets in the way, since nothing can be learnt then. */
  async #ask(messages: ModelMessage[]): Promise<ModelOutcome> {
    await setAside(this.run, this.whole)
    const outcome = await askModel(this.run, { ...this.prompt.asking, messages }, ONCE)
    const isOutage = isUnavailable(outcome) && !(isUnavailable(this.whole) && outcome.promptInDoubt)
    if (isOutage || isFiltered(outcome)) throw outcome
    return outcome
  }

  async #accepts(history: ModelMessage[]): Promise<boolean> {
    const outcome = await this.#ask([...history, ...this.prompt.conversation.turn])
    const unused = isAnswer(outcome) ? this.#answer : outcome
    if (isAnswer(outcome)) this.#answer = outcome
    if (unused) await setAside(this.run, unused)
    return isAnswer(outcome)
  }

  readonly #acceptsWithout = (omitted: Omission[]): Promise<boolean> =>
    this.#accepts(this.prompt.conversation.without(omitted).messages)

  /** Later turns leave these out from the start. The latest answer is the one that lacked only them. */
  async #omit(omitted: Omission[]): Promise<ModelOutcome> {
    if (isUnavailable(this.whole)) return this.#end(this.whole)
    await this.run.save((draft) => recordOmissions(draft, omitted))
    this.run.services.log('warn', 'history.omitted', { threadId: this.run.thread.id, omitted })
    return this.#end(this.#answer ?? this.whole)
  }

  /** Journals the calls whose outcomes are not used. */
  async #end(outcome: ModelOutcome): Promise<ModelOutcome> {
    for (const other of [this.whole, this.#answer]) if (other && other !== outcome) await setAside(this.run, other)
    return outcome
  }
}
