// The conversation as the model gets it. Parts that the model has stopped accepting stay stored, and are left out.
import type { ModelMessage } from 'ai'
import { mapFiles, nameOnly } from '../../agent/model/parts'
import { isSealed, unsealed } from '../../agent/model/sealed'
import { activeTurn } from '../../protocol/draft'
import { wholeTurnMessages } from '../../protocol/turns/prompt'
import type { Omission, StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import type { Thread } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { withFiles } from '../files/attachments'
import { showFiles } from '../files/shown-files'

export interface ModelView {
  history: ModelMessage[]
  /** The stored entry of each message of the history. */
  entries: { position: number; at?: number }[]
  /** The history with these parts left out as well. */
  without(more: Omission[]): History
  turn: ModelMessage[]
  /** What to tell the person of the turn's files that could not be read. */
  problems: string[]
}

/** The history, followed by the given messages of the running turn. `contextTokens` limits the text of files. */
export async function historyView(
  { head, items }: Thread,
  contextTokens: number,
  turnMessages?: Promise<{ data: StoredMessage }[]>,
): Promise<ModelView> {
  const { log, omitted = [] } = head.history
  const [entries, own = []] = await Promise.all([readLog(items, log), turnMessages])
  const stored = [...entries, ...own].map(({ data }) => data)
  const loaded = await withFiles(items, stored)
  const whole = await showFiles(loaded.slice(0, entries.length), contextTokens)
  const problems: string[] = []
  const turn = await showFiles(loaded.slice(entries.length), contextTokens, (problem) => problems.push(problem))
  const without = (more: Omission[]): History => withOmissions(whole, entries, [...omitted, ...more])
  return { history: omitted.length > 0 ? without([]).messages : whole, entries, without, turn, problems }
}

/** The history and the running turn. */
export function modelViewOf(thread: Thread, contextTokens = Infinity): Promise<ModelView> {
  return historyView(thread, contextTokens, wholeTurnMessages(thread, activeTurn(thread)))
}

/** A history as the model gets it, and what else could be left out of it, oldest first. */
export interface History {
  messages: ModelMessage[]
  omissible: Record<'sealed' | 'files' | 'messages', Omission[]>
}

function withOmissions(messages: ModelMessage[], entries: ModelView['entries'], omitted: Omission[]): History {
  const sealedUpTo = Math.max(0, ...omitted.map((omission) => Number(/^sealed (\d+)$/.exec(omission)?.[1] ?? 0)))
  const isOmitted = new Set(omitted)
  const omissible: History['omissible'] = { sealed: [], files: [], messages: [] }
  const shown = messages.map((message, index): ModelMessage => {
    const position = entries[index]?.position ?? 0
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
