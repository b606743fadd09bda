import type { UIMessage } from 'ai'
import type { Door } from '../../engine/door'
import type { Exchange } from '../../engine/engine-api'
import { ownId } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import type { Conversation } from '../../record/head'
import { threadIdFor } from '../../record/names'
import { partsOf, statusOf, type FindExecution } from './parts'
import { answerId, roundsOf, type Round } from './transcript'

const CHANNEL = 'chat'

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

  async rounds(): Promise<Round[]> {
    return roundsOf(await this.engine.exchanges(this.threadId))
  }

  /** The running turn, and then the messages that wait. */
  underWay(): Promise<Exchange[]> {
    return this.engine.exchanges(this.threadId, { onlyUnderWay: true })
  }

  async messages(): Promise<UIMessage[]> {
    const [rounds, executions] = await Promise.all([this.rounds(), this.#executions()])
    const find: FindExecution = async (id, threadId) => {
      const known = executions.get(id)
      // One that was open may have moved on before the turns were read.
      return known?.finishedAt ? known : this.findExecution(id, threadId)
    }
    const messages: UIMessage[] = []
    for (const round of rounds) {
      if (round.said) messages.push(await this.#question(round.said, round.exchanges[0]))
      const parts = await partsOf(round.exchanges, find)
      const status = statusOf(round.exchanges.at(-1) ?? round.exchanges[0])
      if (parts.length === 0 && (status === 'running' || !round.said)) continue
      messages.push({ id: answerId(round.exchanges[0].input), role: 'assistant', metadata: { status }, parts })
    }
    return messages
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

  async #executions(): Promise<Map<string, Awaited<ReturnType<FindExecution>>>> {
    const executions = new Map<string, Awaited<ReturnType<FindExecution>>>()
    let cursor: string | undefined
    do {
      const page = await this.engine.threads.executions(this.threadId, { cursor, limit: 200 })
      for (const execution of page.items) executions.set(execution.id, execution)
      cursor = page.cursor
    } while (cursor !== undefined)
    return executions
  }

  async #question({ messageId, hasFiles }: NonNullable<Round['said']>, { input, text }: Exchange): Promise<UIMessage> {
    const { attachments = [] } = (hasFiles && (await this.engine.given(this.threadId, String(input)))) || {}
    const files = attachments.map(({ contentType: mediaType, contentUrl: url = '', name: filename }) => ({
      type: 'file' as const,
      ...{ mediaType, url, filename },
    }))
    return { id: messageId, role: 'user', parts: text === '' ? files : [...files, { type: 'text', text }] }
  }
}
