import type { Records } from '../../record/commits/records'
import { ThreadError } from '../../record/errors'
import { exists } from '../../record/head'
import { commitAndIndex } from '../../record/indexes/index-writes'
import { appendMessages, readHistory, replaceHistory, type DatedMessage } from '../../record/logs/history'
import { spanOf } from '../../record/logs/segment-log'
import { noteUnrecorded } from '../../record/origins'
import { packMessage } from '../../record/state/codec'
import { markActive } from '../../record/thread'
import type { Message } from '../../record/views'

const ROLES = ['system', 'user', 'assistant', 'tool']

function pack(messages: Message | readonly Message[]): DatedMessage[] {
  return [messages].flat().map((message) => {
    if (!ROLES.includes(message?.role) || message.content === undefined) {
      throw new ThreadError('invalid_message', `A message has "content" and a "role": ${ROLES.join(', ')}.`)
    }
    return { data: packMessage(message) }
  })
}

/** A thread's history: what the model is given. */
export class MessageStore {
  /** @internal */
  constructor(private readonly records: Records) {}

  /** The messages of one call stay together, whoever else appends. */
  async append(threadId: string, messages: Message | readonly Message[]): Promise<void> {
    const packed = pack(messages)
    if (packed.length === 0) return
    await commitAndIndex(this.records, threadId, (draft) => {
      markActive(draft)
      appendMessages(draft, packed)
      noteUnrecorded(draft.head)
    })
  }

  /** All of them, oldest first. */
  getHistory(threadId: string): Promise<Message[]> {
    return this.records.view(threadId, readHistory)
  }

  /** One read, whatever the length. */
  count(threadId: string): Promise<number> {
    return this.records.view(threadId, ({ head }) => spanOf(head.history.log).count)
  }

  /** Readers see the old history or the new, never a mixture. */
  async replaceHistory(threadId: string, messages: readonly Message[]): Promise<void> {
    const packed = pack(messages)
    await commitAndIndex(this.records, threadId, (draft) => {
      if (packed.length === 0 && !exists(draft.head)) return
      markActive(draft)
      replaceHistory(draft, packed)
      noteUnrecorded(draft.head)
    })
  }

  clear(threadId: string): Promise<void> {
    return this.replaceHistory(threadId, [])
  }
}
