// The conversation as the model gets it. Parts that the model has stopped accepting stay stored, and are left out.
import type { ModelMessage } from 'ai'
import { mapFiles, nameOnly } from '../../agent/model/parts'
import { isSealed, unsealed } from '../../agent/model/sealed'
import { activeTurn } from '../../protocol/draft'
import { tellOfProblem } from '../../protocol/turns/cards'
import { wholeTurnMessages } from '../../protocol/turns/prompt'
import type { Omission, StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { withFiles } from '../files/attachments'
import { inheritedMessages } from '../files/inherited-files'
import { showFiles } from '../files/shown-files'
import type { Run } from '../run/run'

export interface ModelView {
  history: ModelMessage[]
  turn: ModelMessage[]
  /** The history with these parts left out as well. */
  without(more: Omission[]): History
}

export const unpack = ({ data }: { data: StoredMessage }): ModelMessage => unpackMessage(data) as ModelMessage

/** Every step of a turn reads its files, and the person is told once of those that cannot be read. */
async function tellOnce(run: Run, text: string): Promise<void> {
  const cards = await Promise.all(activeTurn(run.thread).cards.map(({ reply }) => run.thread.items.load(reply)))
  if (!cards.some((card) => card.kind === 'text' && card.text === text))
    await run.save((draft) => tellOfProblem(draft, 'file_left_out', text))
}

/** The history and the running turn, as the model gets them. `run` is given for a prompt, and not for a tool's copy. */
export async function modelViewOf(thread: Thread, run?: Run): Promise<ModelView> {
  const [history, turn] = await Promise.all([
    readLog(thread.items, thread.head.history.log),
    wholeTurnMessages(thread, activeTurn(thread)),
  ])
  const loaded = await withFiles(
    thread.items,
    [...history, ...turn].map(({ data }) => data),
  )
  // A sub-agent's inherited files go before the messages of the running turn.
  loaded.splice(history.length, 0, ...(run && thread.head.parent ? await inheritedMessages(run) : []))
  const shown = await showFiles(loaded, run?.services.contextTokens ?? Infinity)
  const messages = shown.map(({ message }) => message)
  const problems = shown.slice(history.length).flatMap(({ problems }) => problems)
  if (run && problems.length > 0 && !thread.head.parent) await tellOnce(run, problems.slice(0, 20).join('\n\n'))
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
