import type { UIMessage } from 'ai'
import pMap from 'p-map'
import type { Door } from '../../engine/door'
import type { Exchange, ExchangeRange } from '../../engine/engine-api'
import { dataUrlOf, type Part } from '../../engine/intake/api-input'
import { ownId } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import type { Conversation } from '../../record/head'
import { threadIdFor } from '../../record/names'
import { partsOf, statusOf, type FindExecution } from './parts'
import { answerId, pageOfRounds, roundsBack, turnOf, type Round } from './transcript'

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

  readonly #exchanges = (range: ExchangeRange): Promise<Exchange[]> => this.engine.exchanges(this.threadId, range)

  /** Newest first. */
  rounds(): AsyncGenerator<Round> {
    return roundsBack(this.#exchanges)
  }

  /** The running turn, and then the messages that wait. */
  underWay(): Promise<Exchange[]> {
    return this.engine.exchanges(this.threadId, { limit: 0 })
  }

  async messages(limit: number, cursor?: string): Promise<{ messages: UIMessage[]; cursor?: string }> {
    const { items, ...more } = await pageOfRounds(this.#exchanges, limit, cursor)
    const messages = await pMap(items, (round) => this.#messagesOf(round), { concurrency: ROUNDS_AT_ONCE })
    return { messages: messages.flat(), ...more }
  }

  async stop(): Promise<boolean> {
    let stopped = false
    // Newest first, or the end of one would begin the next.
    for (const { input } of (await this.underWay()).reverse()) {
      const target = typeof input === 'number' ? { turn: input } : { key: input }
      if (await this.engine.stop(this.threadId, target)) stopped = true
    }
    return stopped
  }

  async #messagesOf({ said, exchanges }: Round): Promise<UIMessage[]> {
    const question = said ? [await this.#question(said, exchanges[0])] : []
    const parts = await partsOf(exchanges, this.findExecution)
    const status = statusOf(exchanges.at(-1) ?? exchanges[0])
    if (parts.length === 0 && (status === 'running' || !said)) return question
    return [...question, { id: answerId(exchanges[0].input), role: 'assistant', metadata: { status }, parts }]
  }

  async #question({ messageId, hasFiles }: NonNullable<Round['said']>, exchange: Exchange): Promise<UIMessage> {
    const { input, text } = exchange
    const given = hasFiles ? await this.engine.given(this.threadId, String(input), turnOf(exchange)) : undefined
    const files = ((given?.messages?.[0]?.content ?? []) as Part[])
      .filter((part) => part.type === 'file')
      .map((file) => ({ type: file.type, mediaType: file.mediaType, url: dataUrlOf(file), filename: file.filename }))
    return { id: messageId, role: 'user', parts: text === '' ? files : [...files, { type: 'text', text }] }
  }
}
