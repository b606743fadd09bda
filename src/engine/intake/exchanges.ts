// A thread's inputs with what became of each, for a caller who shows the conversation.
import { linkFiles, loadMessage } from '../../record/files'
import type { Input } from '../../record/head'
import { findRecord, turnsBetween, type RecordOf } from '../../record/logs/journal'
import { walkLog } from '../../record/logs/segment-log'
import type { Thread } from '../../record/thread'
import type { Exchange, ExchangeRange, Given } from '../engine-api'
import { eventsOf, finishedProgress, openProgress } from './progress'

function textOf(progress: Parameters<typeof eventsOf>[0]): string {
  const opening = eventsOf(progress)[0]?.event
  return opening?.type === 'input' ? opening.text : ''
}

function underWay({ head }: Thread): Input[] {
  return [...(head.active ? [head.active.input] : []), ...head.inbox.waiting.filter(({ key }) => key !== '')]
}

async function lastTurns({ head, items }: Thread, limit: number, before = Infinity): Promise<RecordOf<'turn'>[]> {
  const records: RecordOf<'turn'>[] = []
  if (limit === 0) return records
  for await (const entry of walkLog(items, head.journal.log, 'desc', turnsBetween(0, before - 1))) {
    if (entry.data.kind === 'turn' && records.unshift(entry as RecordOf<'turn'>) === limit) break
  }
  return records
}

export async function exchangesOf(thread: Thread, { limit, before }: ExchangeRange): Promise<Exchange[]> {
  const records = await lastTurns(thread, limit, before)
  const exchanges: Exchange[] = []
  for (const record of records) {
    const progress = await finishedProgress(thread, record)
    exchanges.push({ ...progress, input: record.data.input || (record.turn ?? 0), text: textOf(progress) })
  }
  for (const input of before === undefined ? underWay(thread) : []) {
    const progress = await openProgress(thread, input)
    // A finished turn keeps its key only for a caller, so any other goes by its number from the start.
    const name =
      progress.status === 'running' && (progress.meta === undefined || !input.key) ? progress.turn : input.key
    if (progress.status === 'queued' && progress.meta === undefined) continue
    exchanges.push({ ...progress, input: name, text: (await thread.items.load(input.body)).text })
  }
  return exchanges
}

export async function givenTo(thread: Thread, key: string, turn?: number): Promise<Given | undefined> {
  const open = underWay(thread).find((input) => input.key === key)
  const near = turn === undefined ? undefined : turnsBetween(turn, turn)
  const record = open ? undefined : await findRecord(thread, 'turn', ({ input }) => input === key, near)
  const body = open?.body ?? record?.data.body
  if (!body) return record && { text: textOf(await finishedProgress(thread, record)) }
  const { text, messages: stored } = await thread.items.load(body)
  const linked = stored && linkFiles(stored, open?.files ?? record?.data.files)
  return { text, messages: linked && (await Promise.all(linked.map((message) => loadMessage(thread.items, message)))) }
}
