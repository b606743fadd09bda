import { hasCode } from '../../record/errors'
import { envelopesOf, findRecord } from '../../record/journal'
import type { Records } from '../../record/records'
import { isoTime, type Thread } from '../../record/thread'
import type { Envelope } from '../../record/views'
import { StorageServiceError } from '../../storage/errors'
import type { Answer, InputProgress } from '../engine-api'

function endOf(events: Envelope[]): Pick<Answer, 'status' | 'usage' | 'error' | 'cutOff' | 'stopped'> {
  const all = events.map(({ event }) => event)
  const end = all.findLast((event) => event.type === 'turnEnd')
  const failure = end?.status === 'failed' ? all.findLast((event) => event.type === 'error') : undefined
  const cutOff = !failure && all.findLast((event) => event.type === 'step')?.ending === 'cutOff'
  return {
    status: end?.status ?? 'completed',
    usage: end?.usage ?? { inputTokens: 0, outputTokens: 0 },
    ...(cutOff && { cutOff }),
    ...(end?.stopped && { stopped: end.stopped }),
    ...(failure && { error: { code: failure.code, message: failure.message, reference: failure.reference ?? '' } }),
  }
}

/** `fromTurn` spares the search the turns that are known to be older than the input. */
export async function progressOf(thread: Thread, key: string, fromTurn = 0): Promise<InputProgress | undefined> {
  const { head, items } = thread
  const { active } = head
  const input = active?.input.key === key ? active.input : head.inbox.waiting.find((waiting) => waiting.key === key)
  if (input) {
    const known = { meta: (await items.load(input.body)).meta, acceptedAt: isoTime(input.at), stopping: input.stop }
    const open = active?.input === input && head.journal.open.find(({ turn }) => turn === active.turn)
    if (!open) return { ...known, status: 'queued' }
    return { ...known, status: 'running', turn: open.turn, events: await envelopesOf(thread, open) }
  }

  const record = await findRecord(
    thread,
    'turn',
    (finished) => finished.input === key,
    ({ maxTurn }) => maxTurn >= fromTurn,
  )
  if (!record?.data.answer) return undefined
  const { turn = 0, data } = record
  const { replies = [], result, meta, acceptedAt } = await items.load(record.data.answer)
  const events = await envelopesOf(thread, { turn, events: data.events })
  return {
    meta,
    acceptedAt: isoTime(acceptedAt),
    status: 'finished',
    answer: { turn, replies, result, events, ...endOf(events) },
  }
}

export async function* followProgress(
  records: Records,
  threadId: string,
  key: string,
  signal: AbortSignal,
): AsyncGenerator<InputProgress | undefined> {
  for await (const thread of records.watch(threadId, signal)) {
    try {
      yield await progressOf(thread, key)
    } catch (error) {
      // The next poll tries again, or finds that the thread was erased.
      if (!(error instanceof StorageServiceError || hasCode(error, 'item_missing'))) throw error
    }
  }
}
