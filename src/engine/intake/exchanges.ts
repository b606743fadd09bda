// A thread's inputs with what became of each, for a caller who shows the whole conversation.
import type { Input } from '../../record/head'
import { findRecord, readRecords } from '../../record/logs/journal'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import type { Exchange, Given } from '../engine-api'
import { eventsOf, finishedProgress, openProgress } from './progress'

function textOf(progress: Parameters<typeof eventsOf>[0]): string {
  const opening = eventsOf(progress)[0]?.event
  return opening?.type === 'input' ? opening.text : ''
}

function underWay({ head }: Thread): Input[] {
  return [...(head.active ? [head.active.input] : []), ...head.inbox.waiting.filter(({ key }) => key !== '')]
}

export async function exchangesOf(thread: Thread, onlyUnderWay: boolean): Promise<Exchange[]> {
  const records = onlyUnderWay ? [] : await readRecords(thread, 'turn')
  const exchanges: Exchange[] = []
  for (const record of records) {
    const progress = await finishedProgress(thread, record)
    exchanges.push({ ...progress, input: record.data.input ?? record.turn ?? 0, text: textOf(progress) })
  }
  for (const input of underWay(thread)) {
    const progress = await openProgress(thread, input)
    // A finished turn keeps its key only for a caller, so any other goes by its number from the start.
    const name = progress.status === 'running' && progress.meta === undefined ? progress.turn : input.key
    if (progress.status === 'queued' && progress.meta === undefined) continue
    exchanges.push({ ...progress, input: name, text: (await thread.items.load(input.body)).text })
  }
  return exchanges
}

export async function givenTo(thread: Thread, key: string): Promise<Given | undefined> {
  const open = underWay(thread).find((input) => input.key === key)
  const record = open ? undefined : await findRecord(thread, 'turn', ({ input }) => input === key)
  const body = open?.body ?? record?.data.body
  if (!body) return record && { text: textOf(await finishedProgress(thread, record)) }
  const { text, messages, attachments } = await thread.items.load(body)
  return { text, attachments, messages: messages?.map(unpackMessage) }
}
