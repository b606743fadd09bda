import type { UIMessage } from 'ai'
import pMap from 'p-map'
import { dataUrlOf, type Part } from '../../engine/door/content'
import {
  hasEnded,
  type Conversation,
  type Door,
  type Position,
  type Turn,
  type TurnRange,
} from '../../engine/door/door'
import { threadIdFor } from '../../engine/door/ids'
import type { ReadFile } from '../../engine/ports'
import { ownId } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import { partsOf, statusOf, type FindExecution } from './parts'
import { answerId, pageOfRounds, roundsBack, type Round } from './transcript'

const CHANNEL = 'chat'
const ROUNDS_AT_ONCE = 8
export const ROUNDS_A_PAGE = 50

interface Messages {
  messages: UIMessage[]
  cursor?: string
}

interface Changes extends Messages {
  position: Position
  status: 'idle' | 'answering' | 'delayed'
  /** The messages take the place of all that follows this one or, without it, of the whole chat. */
  after?: string
}

/** One caller's chat. Its thread's id is made from who they are, so no id that they send leads to another's. */
export class Chat {
  readonly threadId: string
  readonly conversation: Conversation

  constructor(
    readonly engine: Door,
    readonly caller: Caller,
    id: string,
  ) {
    const conversationId = ownId(caller, id)
    this.threadId = threadIdFor(CHANNEL, conversationId)
    this.conversation = { channelId: CHANNEL, conversationId, ...(caller.user && { user: caller.user }) }
  }

  /** `asOf` is an event of this chat that has just been read, so it says nothing of a sub-agent's thread. */
  readonly findExecution: FindExecution = (id, threadId = this.threadId, asOf) =>
    this.engine.threads.execution(threadId, id, threadId === this.threadId ? asOf : undefined)

  readonly readFile: ReadFile = (file) => this.engine.readFile(this.threadId, file)

  readonly #turns = (range: TurnRange): Promise<Turn[]> => this.engine.readTurns(this.threadId, range)

  /** Newest first. */
  rounds(): AsyncGenerator<Round> {
    return roundsBack(this.#turns)
  }

  /** The running turn, and then the messages that wait. */
  underWay(): Promise<Turn[]> {
    return this.engine.readTurns(this.threadId, { limit: 0 })
  }

  async messages(limit: number, cursor?: string): Promise<Messages> {
    const { items, ...more } = await pageOfRounds(this.#turns, limit, cursor)
    return { messages: await this.#messagesIn(items), ...more }
  }

  /** Gives nothing, for one read, if the thread is still at that position. */
  async changes(since?: Position): Promise<Changes | undefined> {
    // The position is read first, so a commit that lands in between is given again next time, and never missed.
    const position = await this.engine.readPosition(this.threadId)
    if (position.revision === since?.revision) return undefined
    const { items, cursor } = await pageOfRounds(this.#turns, ROUNDS_A_PAGE)
    const open = items.flatMap(({ turns }) => turns).find((turn) => !hasEnded(turn))
    const status = !open ? 'idle' : 'delay' in open && open.delay ? 'delayed' : 'answering'

    const mayHaveChanged = ({ turn = Infinity }: Turn): boolean => turn >= (since?.openFrom ?? 0)
    const firstChanged = items.findIndex(({ turns }) => turns.some(mayHaveChanged))
    const last = items.slice(0, firstChanged < 0 ? undefined : firstChanged).findLastIndex(({ said }) => said)
    const known = items[last]
    if (!known) return { position, status, messages: await this.#messagesIn(items), cursor }
    const later = await Promise.all([this.#answerOf(known), this.#messagesIn(items.slice(last + 1))])
    return { position, status, after: known.said?.messageId, messages: later.flat() }
  }

  async stop(): Promise<boolean> {
    let stopped = false
    // Newest first, or the end of one would begin the next.
    for (const { input } of (await this.underWay()).reverse()) {
      if (await this.engine.cancel(this.threadId, { input })) stopped = true
    }
    return stopped
  }

  async #messagesIn(rounds: Round[]): Promise<UIMessage[]> {
    const messagesOf = async (round: Round): Promise<UIMessage[]> => [
      ...(round.said ? [await this.#question(round.said, round.turns[0])] : []),
      ...(await this.#answerOf(round)),
    ]
    return (await pMap(rounds, messagesOf, { concurrency: ROUNDS_AT_ONCE })).flat()
  }

  async #answerOf({ said, turns }: Round): Promise<UIMessage[]> {
    const parts = await partsOf(turns, this.findExecution, this.readFile)
    const status = statusOf(turns.at(-1) ?? turns[0])
    if (parts.length === 0 && (status === 'running' || !said)) return []
    return [{ id: answerId(turns[0].input), role: 'assistant', metadata: { status }, parts }]
  }

  async #question({ messageId, hasFiles }: NonNullable<Round['said']>, turn: Turn): Promise<UIMessage> {
    const { input, text } = turn
    const given = hasFiles ? await this.engine.readContent(this.threadId, String(input), turn.turn) : undefined
    const files = ((given?.messages?.[0]?.content ?? []) as Part[])
      .filter((part) => part.type === 'file')
      .map((file) => ({ type: file.type, mediaType: file.mediaType, url: dataUrlOf(file), filename: file.filename }))
    return { id: messageId, role: 'user', parts: text === '' ? files : [...files, { type: 'text', text }] }
  }
}
