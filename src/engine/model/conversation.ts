import type { ModelMessage } from 'ai'
import { activeTurn } from '../../protocol/draft'
import { turnMessages } from '../../protocol/turns/prompt'
import type { StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import { withFiles } from '../files/attachments'

export interface Conversation {
  history: ModelMessage[]
  turn: ModelMessage[]
}

export const unpack = ({ data }: { data: StoredMessage }): ModelMessage => unpackMessage(data) as ModelMessage

/** The history and the running turn, as the model gets them. */
export async function conversationOf(thread: Thread): Promise<Conversation> {
  const [history, turn] = await Promise.all([
    readLog(thread.items, thread.head.history.log),
    turnMessages(thread, activeTurn(thread)),
  ])
  const messages = await withFiles(
    thread.items,
    [...history, ...turn].map(({ data }) => data),
  )
  return { history: messages.slice(0, history.length), turn: messages.slice(history.length) }
}
