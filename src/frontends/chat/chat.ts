import type { UIMessage } from 'ai'
import pMap from 'p-map'
import { dataUrlOf, type Part } from '../../engine/door/content'
import type { Conversation, Door, Turn, TurnRange } from '../../engine/door/door'
import { threadIdFor } from '../../engine/door/ids'
import type { ReadFile } from '../../engine/ports'
import { ownId } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import { partsOf, statusOf, type FindExecution } from './parts'
import { answerId, pageOfRounds, roundsBack, type Round } from './transcript'

const CHANNEL = 'chat'
const ROUNDS_AT_ONCE = 8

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

  readonly findExecution: FindExecution = (id, threadId = this.threadId) => this.engine.threads.execution(threadId, id)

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

  async messages(limit: number, cursor?: string): Promise<{ messages: UIMessage[]; cursor?: string }> {
    const { items, ...more } = await pageOfRounds(this.#turns, limit, cursor)
    const messages = await pMap(items, (round) => this.#messagesOf(round), { concurrency: ROUNDS_AT_ONCE })
    return { messages: messages.flat(), ...more }
  }

  async stop(): Promise<boolean> {
    let stopped = false
    // Newest first, or the end of one would begin the next.
    for (const { input } of (await this.underWay()).reverse()) {
      if (await this.engine.cancel(this.threadId, { input })) stopped = true
    }
    return stopped
  }

  async #messagesOf({ said, turns }: Round): Promise<UIMessage[]> {
    const question = said ? [await this.#question(said, turns[0])] : []
    const parts = await partsOf(turns, this.findExecution, this.readFile)
    const status = statusOf(turns.at(-1) ?? turns[0])
    if (parts.length === 0 && (status === 'running' || !said)) return question
    return [...question, { id: answerId(turns[0].input), role: 'assistant', metadata: { status }, parts }]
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
