// Replaces the older part of the history by a summary.
import { ModelError } from '../../agent/model/ports'
import { activeTurn } from '../../protocol/draft'
import { notice, shorten } from '../../protocol/prompt'
import { displayable, unpackMessage } from '../../record/codec'
import type { Entry, StoredMessage } from '../../record/head'
import { replaceHistory } from '../../record/history'
import { addEvent } from '../../record/journal'
import { readLog } from '../../record/segment-log'
import type { Usage } from '../../record/views'
import type { Run } from '../run'
import { askModel } from './model-retry'

/** Errs on the high side for English, and is near the mark for JSON and for other scripts. */
const BYTES_PER_TOKEN = 3.5
const SMALLEST_PIECE = 500

const INSTRUCTIONS =
  'Summarise this conversation for the assistant that will carry it on. Keep names, numbers, ids, decisions, ' +
  'what each tool call did, and whatever is still open. Write the summary and nothing else.'

export function tokensIn(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value)) / BYTES_PER_TOKEN
}

export function addUsage(total: Usage, { inputTokens, outputTokens }: Usage): void {
  total.inputTokens += inputTokens
  total.outputTokens += outputTokens
}

/** The index from which the history is kept. It is a user's message, so no tool call is parted from its result. */
function cutFor(history: Entry<StoredMessage>[], keepTokens: number): number {
  let cut = history.length
  let tokens = 0
  for (const [index, { data }] of [...history.entries()].reverse()) {
    tokens += tokensIn(data)
    if (tokens > keepTokens) break
    if (unpackMessage(data).role === 'user') cut = index
  }
  return cut
}

function lineOf({ data }: Entry<StoredMessage>): string {
  const { role, content } = unpackMessage(data)
  return `${role}: ${shorten(typeof content === 'string' ? content : JSON.stringify(displayable(content)), 16_000)}`
}

/** Piece by piece, each with the summary so far, because the whole may be more than the model takes. */
async function summarise(run: Run, older: Entry<StoredMessage>[], pieceTokens: number, usage: Usage): Promise<string> {
  let rest = older.map(lineOf).join('\n')
  let length = Math.max(SMALLEST_PIECE, Math.floor(pieceTokens * BYTES_PER_TOKEN))
  let summary = ''
  while (rest !== '') {
    const content = (summary && `Summary so far:\n${summary}\n\nIt goes on:\n`) + rest.slice(0, length).toWellFormed()
    try {
      const answer = await askModel(run, {
        instructions: INSTRUCTIONS,
        messages: [{ role: 'user', content }],
        tools: {},
      })
      addUsage(usage, answer.usage)
      summary = shorten(answer.text, Math.floor(length / 3))
    } catch (error) {
      if (!(error instanceof ModelError)) throw error
      if (error.kind === 'overflow' && length > SMALLEST_PIECE) {
        length = Math.floor(Math.min(length, rest.length) / 2)
        continue
      }
      // A piece that the filter stops would otherwise fail every later turn.
      if (error.kind !== 'filtered') throw error
      summary += '\n(A part of the conversation could not be summarised.)'
    }
    rest = rest.slice(length)
  }
  return summary
}

/** `share` is how much of the history to keep as it is. False if there was nothing to replace. */
export async function compact(run: Run, share: number): Promise<boolean> {
  const { head, items } = run.thread
  const history = await readLog(items, head.history.log)
  // When the model reports overflow, its window may be far smaller than the setting says.
  const scale = Math.min(run.services.contextTokens, tokensIn(history))
  const older = history.slice(0, cutFor(history, scale * share))
  const last = older.at(-1)
  if (!last) return false

  const usage = { inputTokens: 0, outputTokens: 0 }
  const summary = await summarise(run, older, scale * 0.6, usage)
  await run.save(async (draft) => {
    const active = activeTurn(draft)
    addUsage(active.usage, usage)
    // Someone has replaced the history through the store meanwhile, and theirs stands.
    if (draft.head.history.edition !== head.history.edition) return
    const kept = await readLog(draft.items, draft.head.history.log, ({ lastPosition }) => lastPosition > last.position)
    replaceHistory(draft, [{ data: notice(`A summary of the conversation so far:\n${summary}`), at: last.at }, ...kept])
    addEvent(draft, active.turn, { type: 'compaction', replaced: older.length, kept: kept.length })
  })
  return true
}
