import { holdNotice } from '../../protocol/hold'
import type { Records } from '../../record/commits/records'
import { hasCode } from '../../record/errors'
import type { Input } from '../../record/head'
import { envelopesOf, findRecord, turnsBetween, type RecordOf } from '../../record/logs/journal'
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

export function eventsOf(progress: InputProgress): Envelope[] {
  if (progress.status === 'queued') return []
  return progress.status === 'running' ? progress.events : progress.answer.events
}

export async function openProgress(thread: Thread, input: Input): Promise<InputProgress> {
  const { active, journal } = thread.head
  const known = {
    meta: (await thread.items.load(input.body)).meta,
    acceptedAt: isoTime(input.at),
    stopping: input.stop,
    delay: holdNotice(thread.head),
  }
  const open = active?.input === input && journal.open.find(({ turn }) => turn === active.turn)
  if (!open) return { ...known, status: 'queued' }
  return { ...known, status: 'running', turn: open.turn, events: await envelopesOf(thread, open) }
}

/** A turn that no caller asked for has its events, and no replies. */
export async function finishedProgress(
  thread: Thread,
  { turn = 0, at, data }: RecordOf<'turn'>,
): Promise<InputProgress> {
  const { replies = [], result, meta, acceptedAt = at } = data.answer ? await thread.items.load(data.answer) : {}
  const events = await envelopesOf(thread, { turn, events: data.events })
  return {
    meta,
    acceptedAt: isoTime(acceptedAt),
    status: 'finished',
    answer: { turn, replies, result, events, ...endOf(events) },
  }
}

/** `fromTurn` spares the search the turns that are known to be older than the input. */
export async function progressOf(thread: Thread, key: string, fromTurn = 0): Promise<InputProgress | undefined> {
  const { active, inbox } = thread.head
  const input = active?.input.key === key ? active.input : inbox.waiting.find((waiting) => waiting.key === key)
  if (input) return openProgress(thread, input)
  const record = await findRecord(
    thread,
    'turn',
    (finished) => finished.input === key,
    ({ maxTurn }) => maxTurn >= fromTurn,
  )
  return record && finishedProgress(thread, record)
}

async function progressOfTurn(thread: Thread, turn: number): Promise<InputProgress | undefined> {
  const { active } = thread.head
  if (active?.turn === turn) return openProgress(thread, active.input)
  const record = await findRecord(thread, 'turn', () => true, turnsBetween(turn, turn))
  return record && finishedProgress(thread, record)
}

export async function* followProgress(
  records: Records,
  threadId: string,
  input: string | number,
  signal: AbortSignal,
): AsyncGenerator<InputProgress | undefined> {
  for await (const thread of records.watch(threadId, signal)) {
    try {
      yield await (typeof input === 'number' ? progressOfTurn(thread, input) : progressOf(thread, input))
    } catch (error) {
      // The next poll tries again, or finds that the thread was erased.
      if (!(error instanceof StorageServiceError || hasCode(error, 'item_missing'))) throw error
    }
  }
}
