// The prompt of one step: the conversation, between what is added to it for this prompt alone, cut to fit the window.
import { isDeepStrictEqual } from 'node:util'
import type { FilePart, ModelMessage } from 'ai'
import { mapFiles, textPart } from '../../agent/model/parts'
import type { Asking, Question } from '../../agent/model/ports'
import { tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { activeTurn } from '../../protocol/draft'
import { tellOfProblem } from '../../protocol/turns/cards'
import type { InputBody } from '../../record/head'
import { refusedFile } from '../../words/files'
import * as forModel from '../../words/for-model'
import { inheritedMessages } from '../files/inherited-files'
import { showFiles } from '../files/shown-files'
import { keepOrigins } from '../hooks/before-tool'
import type { Setup } from '../hooks/before-turn'
import { factsMessage } from '../people/memory'
import { joined } from '../replies/given-replies'
import { sourcesOf } from '../replies/sources'
import type { Run } from '../run/run'
import { perTurn } from '../run/turn-context'
import type { OnText } from './ask-model'
import { modelViewOf, type ModelView } from './conversation'
import { withShorterResults } from './shorter-results'

/** The share of the window that a prompt may fill before the turn's own results are shortened. The rest is the answer's. */
export const SHORTEN_ABOVE = 0.9
/** The share of the window that the turn may always have. */
const TURNS_SHARE = 0.25

/** The size of turn that a model took after it had refused a larger one, so that later steps need not find it again. */
export const roomFound = perTurn(() => ({ tokens: Infinity }))

/** The content of the turn's files that the model has refused, so that later steps need not find them again. */
export const refusedFiles = perTurn((): { data: unknown[] } => ({ data: [] }))

/** What goes before the turn's messages: facts, `beforeTurn`'s context, a user's instructions and a sub-agent's files. */
export async function contextOf(run: Run, body: InputBody, { context, sources = [] }: Setup): Promise<ModelMessage[]> {
  const messages = await factsMessage(run)
  const numbers = await sourcesOf(run)
  const listed = sources.map((source) => {
    const { title, url, text } = source
    return `[${numbers.add(source)}] ${title}${url ? ` (${url})` : ''}${text ? `\n${text}` : ''}`
  })
  const names = [...(context ? ['(context)'] : []), ...sources.map(({ title }) => title)]
  await keepOrigins(
    run,
    names.map((name) => ({ kind: 'source', name })),
  )
  const heading = listed.length > 0 ? forModel.SOURCES_HEADING : ''
  const text = joined([context, heading, ...listed])
  if (text !== '') messages.push(forModel.context(text))
  if (body.userInstructions) messages.push({ role: 'user', content: body.userInstructions })
  return [...messages, ...(await showFiles(await inheritedMessages(run), run.services.contextTokens))]
}

/** Every step of a turn reads its files, and the person is told once of those that cannot be read. */
export async function tellOnce(run: Run, problems: string[]): Promise<void> {
  if (problems.length === 0 || run.thread.head.parent) return
  const text = problems.slice(0, 20).join('\n\n')
  const cards = await Promise.all(activeTurn(run.thread).cards.map(({ reply }) => run.thread.items.load(reply)))
  if (!cards.some((card) => card.kind === 'text' && card.text === text))
    await run.save((draft) => tellOfProblem(draft, 'file_left_out', text))
}

export class Prompt {
  /** Its `turn` has every result whole. */
  conversation!: ModelView
  /** The turn as the model gets it. */
  turn: ModelMessage[] = []
  /** The model has just answered a tiny prompt, so a 429 or a 500 may be about the length of this one. */
  isModelUp = false

  constructor(
    readonly run: Run,
    readonly asking: Asking,
    private readonly aroundTurn: { before: ModelMessage[]; after: ModelMessage[] },
    readonly onText: OnText | undefined,
  ) {}

  get history(): ModelMessage[] {
    return this.conversation.history
  }

  get question(): Question {
    return { ...this.asking, messages: [...this.history, ...this.turn] }
  }

  /** Reads the conversation, at first and whenever the history has been replaced. */
  async read(): Promise<void> {
    const { run } = this
    const stored = await modelViewOf(run.thread, run.services.contextTokens)
    await tellOnce(run, stored.problems)
    const { before, after } = this.aroundTurn
    const isRefused = ({ data }: FilePart): boolean =>
      refusedFiles(run).data.some((one) => isDeepStrictEqual(one, data))
    const turn = mapFiles([...before, ...stored.turn, ...after], (file) =>
      isRefused(file) ? textPart(refusedFile.forModel(file)) : file,
    )
    this.conversation = { ...stored, turn }
    this.turn = withShorterResults(this.conversation.turn, this.#roomForTurn())
  }

  /** How many tokens the window leaves for the turn's own messages. */
  #roomForTurn(): number {
    const { contextTokens } = this.run.services
    const { uncountedTokens = 0 } = this.run.thread.head.history
    const taken = tokensInText(this.asking.instructions) + tokensIn(this.history) + uncountedTokens
    // A history that fills the window is summarised in its turn, and must not cost the turn what it has just read.
    const room = Math.max(contextTokens * SHORTEN_ABOVE - taken, contextTokens * TURNS_SHARE)
    return Math.min(room, roomFound(this.run).tokens)
  }
}
