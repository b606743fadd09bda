import type { ModelMessage } from 'ai'
import { activeTurn } from '../../protocol/draft'
import { wholeTurnMessages } from '../../protocol/turns/prompt'
import type { Omission, StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import { withFiles } from '../files/attachments'
import { withOmissions, type History } from './omissions'

export interface Conversation {
  history: ModelMessage[]
  turn: ModelMessage[]
  /** The history with these parts left out as well. */
  without(more: Omission[]): History
}

export const unpack = ({ data }: { data: StoredMessage }): ModelMessage => unpackMessage(data) as ModelMessage

/** The history and the running turn, as the model gets them. */
export async function conversationOf(thread: Thread): Promise<Conversation> {
  const [history, turn] = await Promise.all([
    readLog(thread.items, thread.head.history.log),
    wholeTurnMessages(thread, activeTurn(thread)),
  ])
  const messages = await withFiles(
    thread.items,
    [...history, ...turn].map(({ data }) => data),
  )
  const { omitted = [] } = thread.head.history
  const stored = messages.slice(0, history.length)
  const positions = history.map(({ position }) => position)
  const without = (more: Omission[]): History => withOmissions(stored, positions, [...omitted, ...more])
  return { history: omitted.length > 0 ? without([]).messages : stored, turn: messages.slice(history.length), without }
}
