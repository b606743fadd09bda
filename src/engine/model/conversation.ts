// The conversation as the model gets it. Parts that the model has stopped accepting stay stored, and are left out.
import type { ModelMessage } from 'ai'
import { mapFiles, nameOnly } from '../../agent/model/parts'
import { isSealed, unsealed } from '../../agent/model/sealed'
import { activeTurn } from '../../protocol/draft'
import { wholeTurnMessages } from '../../protocol/turns/prompt'
import type { Omission, StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { withFiles } from '../files/attachments'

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

/** A history as the model gets it, and what else could be left out of it, oldest first. */
export interface History {
  messages: ModelMessage[]
  omissible: Record<'sealed' | 'files' | 'messages', Omission[]>
}

/** `positions` are those of the messages in the stored history. */
export function withOmissions(messages: ModelMessage[], positions: number[], omitted: Omission[] = []): History {
  const sealedUpTo = Math.max(0, ...omitted.map((omission) => Number(/^sealed (\d+)$/.exec(omission)?.[1] ?? 0)))
  const isOmitted = new Set(omitted)
  const omissible: History['omissible'] = { sealed: [], files: [], messages: [] }
  const shown = messages.map((message, index): ModelMessage => {
    const position = positions[index] ?? 0
    if (isOmitted.has(`message ${position}`)) {
      // A call whose result is missing gets one that says so, in mend-prompt.ts.
      if (message.role === 'tool') return { role: 'tool', content: [] }
      return { role: message.role, content: forModel.MESSAGE_LEFT_OUT }
    }
    omissible.messages.push(`message ${position}`)
    if (position > sealedUpTo && isSealed(message)) omissible.sealed = [`sealed ${position}`]

    const files: Omission[] = []
    let fromLast = 0
    const [kept = message] = mapFiles([position <= sealedUpTo ? unsealed(message) : message], (file) => {
      const omission: Omission = `file ${position}.${fromLast++}`
      if (isOmitted.has(omission)) return nameOnly(file)
      files.unshift(omission)
      return file
    })
    omissible.files.push(...files)
    return kept
  })
  return { messages: shown, omissible }
}
