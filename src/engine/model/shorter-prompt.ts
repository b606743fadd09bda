// What to do when a prompt fails for no known cause. A shorter one may get an answer, but that alone proves nothing:
// throttling may just have ended. So the history is replaced only if the whole prompt is refused again after that, and
// once more after all of it has been accepted piece by piece, which rules out both its content and a lack of quota.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { BYTES_PER_TOKEN, newestWithin, tokensIn } from '../../agent/model/prompt-size'
import { recordOmissions } from '../../protocol/turns/model-steps'
import type { Omission } from '../../record/head'
import * as forModel from '../../words/for-model'
import type { Run } from '../run/run'
import { askModel, askPrompt } from './ask-model'
import { compact } from './compaction'
import type { History } from './conversation'
import { saysSomething, setAside, type ModelOutcome } from './outcome'
import type { Prompt } from './prompt'
import { BRIEFLY, ONCE, type Patience } from './retries'

/** No model's window is smaller, so a history below this is not what makes a prompt too long. */
export const LONG_TOKENS = 1000
/** No quota by the minute takes this long to be renewed. */
const LONG_WAIT_MS = 600_000
const SHARES = [1 / 2, 1 / 4, 1 / 8, 0]
const AGAIN: Patience = { ...BRIEFLY, isTrial: true }

/** Some servers answer an overflow with a stream that holds nothing at all. */
function isInDoubt(outcome: ModelOutcome): boolean {
  if (outcome.kind !== 'answered') return outcome.promptInDoubt
  return !outcome.message && outcome.usage.outputTokens === 0
}

/** Gives the outcome as it is, unless the prompt may be its cause. */
export async function searchForCause(prompt: Prompt, outcome: ModelOutcome): Promise<ModelOutcome> {
  // A 429 or a 500 is taken for an outage, unless the model has just answered or names a wait that no quota explains.
  const isOutage = outcome.kind === 'unavailable' && !prompt.isModelUp && (outcome.retryAfterMs ?? 0) <= LONG_WAIT_MS
  return isInDoubt(outcome) && !isOutage ? new Search(prompt.run, prompt, outcome).result() : outcome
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
class Search {
  /** The latest answer to a prompt that held less than the whole. */
  #answer: ModelOutcome | undefined

  constructor(
    private readonly run: Run,
    private readonly prompt: Prompt,
    private whole: ModelOutcome,
  ) {}

  /** The calls whose outcomes are not used are journaled. */
  async result(): Promise<ModelOutcome> {
    const outcome = await this.#search().catch((error: unknown) =>
      error instanceof ModelError ? error : Promise.reject(error),
    )
    for (const other of [this.whole, this.#answer]) if (other && other !== outcome) await setAside(this.run, other)
    return outcome
  }

  async #search(): Promise<ModelOutcome> {
    const { history, without } = this.prompt.conversation
    const isRefused = this.whole.kind !== 'answered' && this.whole.kind !== 'unavailable'
    const parts = isRefused ? await refusedParts(without([]).omissible, this.#acceptsWithout) : []
    if (parts.length > 0) return (await this.#isRefusedAgain()) ? this.#omit(parts) : this.whole

    for (const part of lesserHistories(history, isRefused)) {
      if (await this.#accepts(part)) return this.#settleCause(tokensIn(part))
    }
    return this.whole
  }

  /** The model has answered with `acceptedTokens` of the history. */
  async #settleCause(acceptedTokens: number): Promise<ModelOutcome> {
    const { history, without } = this.prompt.conversation
    if (!(await this.#isRefusedAgain())) return this.whole
    // The history is not too long if it leaves room for another message of this size. A filter may be what refuses both.
    const padded = await this.#ask([...history, asLongAs(this.prompt.turn)])
    await setAside(this.run, padded)
    if (!isInDoubt(padded)) return this.whole

    await setAside(this.run, this.whole)
    const shrunk = await compact(this.prompt, {
      keepTokens: acceptedTokens / 2,
      pieceTokens: Math.max(acceptedTokens, tokensIn(history) / 8),
      isModelUp: true,
      isStillNeeded: () => this.#isRefusedAgain(),
    })
    if (shrunk) await this.#isRefusedAgain()
    // Throttling is waited out, and what the filter stops is not answered by a way around it.
    if (saysSomething(this.whole) || ['filtered', 'unavailable'].includes(this.whole.kind)) return this.whole

    // A history that could not even be summarised may hold one message that the model refuses.
    const messages = shrunk ? [] : await fewestOf(without([]).omissible.messages, this.#acceptsWithout)
    if (messages.length === 1 && (await this.#acceptsWithout(messages))) return this.#omit(messages)
    this.run.services.log('warn', 'model.shortened', { threadId: this.run.thread.id })
    return this.#answer ?? this.whole
  }

  async #isRefusedAgain(): Promise<boolean> {
    await setAside(this.run, this.whole)
    this.whole = await askPrompt(this.prompt, AGAIN)
    return isInDoubt(this.whole)
  }

  /** Throws if the filter or an outage gets in the way, since nothing can be learnt then. */
  async #ask(messages: ModelMessage[]): Promise<ModelOutcome> {
    await setAside(this.run, this.whole)
    const outcome = await askModel(this.run, { ...this.prompt.asking, messages }, ONCE)
    const isOutage = outcome.kind === 'unavailable' && !(this.whole.kind === 'unavailable' && outcome.promptInDoubt)
    if (isOutage || outcome.kind === 'filtered') throw outcome
    return outcome
  }

  async #accepts(history: ModelMessage[]): Promise<boolean> {
    const outcome = await this.#ask([...history, ...this.prompt.turn])
    if (!saysSomething(outcome)) {
      await setAside(this.run, outcome)
      return false
    }
    if (this.#answer) await setAside(this.run, this.#answer)
    // Its count says nothing of the whole history.
    this.#answer = { ...outcome, uncountedTokens: undefined }
    return true
  }

  readonly #acceptsWithout = (omitted: Omission[]): Promise<boolean> =>
    this.#accepts(this.prompt.conversation.without(omitted).messages)

  /** Later turns leave these out from the start. The latest answer is the one that lacked only them. */
  async #omit(omitted: Omission[]): Promise<ModelOutcome> {
    if (this.whole.kind === 'unavailable') return this.whole
    await this.run.save((draft) => recordOmissions(draft, omitted))
    this.run.services.log('warn', 'history.omitted', { threadId: this.run.thread.id, omitted })
    return this.#answer ?? this.whole
  }
}
