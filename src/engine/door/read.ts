// Builds the view of a turn from the thread's head and journal.
import { holdNotice } from '../../protocol/hold'
import { callsIn } from '../../record/calls'
import { linkFiles, loadMessage } from '../../record/files'
import type { Input } from '../../record/head'
import { envelopesOf, findRecord, turnsBetween, walkRecords, type RecordOf } from '../../record/logs/journal'
import type { Thread } from '../../record/thread'
import { noUsage } from '../../record/usage'
import type { Door, EndedTurn, Position, Turn, TurnRange, TurnRef } from './door'

function underWay({ head }: Thread): Input[] {
  return [...(head.active ? [head.active.input] : []), ...head.inbox.waiting.filter(({ key }) => key !== '')]
}

async function openTurn(thread: Thread, input: Input): Promise<Turn> {
  const { head, items } = thread
  const { text, meta } = await items.load(input.body)
  const fields = { input: input.key, text, meta, replies: [], stopped: input.stop, delay: holdNotice(head) }
  const open = head.active?.input === input && head.journal.open.find(({ turn }) => turn === head.active?.turn)
  if (!open) return { ...fields, status: 'queued', events: [] }
  return {
    ...fields,
    // An ended turn keeps its key only for a caller, so any other turn goes by its number from the start.
    input: (meta !== undefined && input.key) || open.turn,
    status: 'running',
    turn: open.turn,
    events: await envelopesOf(thread, open),
    toolStatus: callsIn(head, 'inFlight').findLast(({ displayName }) => displayName)?.displayName,
  }
}

async function endedTurn(thread: Thread, { turn = 0, data }: RecordOf<'turn'>): Promise<EndedTurn> {
  const { replies = [], result, meta } = data.answer ? await thread.items.load(data.answer) : {}
  const events = await envelopesOf(thread, { turn, events: data.events })
  const all = events.map(({ event }) => event)
  const end = all.findLast((event) => event.type === 'turnEnd')
  const { status = 'completed', stopped, usage = noUsage() } = end ?? {}
  const failure = status === 'failed' ? all.findLast((event) => event.type === 'error') : undefined
  const isCutOff = !failure && all.findLast((event) => event.type === 'step')?.ending === 'cutOff'
  return {
    ...{ input: data.input || turn, turn, meta, events, replies, result, usage, stopped },
    text: all[0]?.type === 'input' ? all[0].text : '',
    status: stopped ? 'stopped' : isCutOff ? 'incomplete' : status,
    error: failure && { code: failure.code, message: failure.message, reference: failure.reference ?? '' },
  }
}

/** `fromTurn` spares the search for a key the turns that are known to be older. */
export async function readTurn(thread: Thread, input: TurnRef['input'], fromTurn = 0): Promise<Turn | undefined> {
  const { active } = thread.head
  const open = active?.turn === input ? active.input : underWay(thread).find(({ key }) => key === input)
  if (open) return openTurn(thread, open)
  const record = await (typeof input === 'number'
    ? findRecord(thread, 'turn', () => true, turnsBetween(input, input))
    : findRecord(thread, 'turn', (ended) => ended.input === input, turnsBetween(fromTurn, Infinity)))
  return record && endedTurn(thread, record)
}

export async function readTurns(thread: Thread, { limit, before = Infinity }: TurnRange): Promise<Turn[]> {
  const turns: Turn[] = []
  const records = limit === 0 ? [] : walkRecords(thread, 'turn', turnsBetween(0, before - 1), 'desc')
  for await (const record of records) if (turns.unshift(await endedTurn(thread, record)) === limit) break
  for (const input of before === Infinity ? underWay(thread) : []) {
    const turn = await openTurn(thread, input)
    if (turn.status === 'running' || turn.meta !== undefined) turns.push(turn)
  }
  return turns
}

export function readPosition({ head: { version, active, journal, ledger } }: Thread): Position {
  const openFrom = Math.min(active?.turn ?? journal.lastTurn + 1, ...ledger.open.map(({ turn }) => turn))
  return { revision: version.revision, openFrom }
}

export async function readContent(thread: Thread, key: string, turn?: number): ReturnType<Door['readContent']> {
  const open = underWay(thread).find((input) => input.key === key)
  const near = turn === undefined ? undefined : turnsBetween(turn, turn)
  const record = open ? undefined : await findRecord(thread, 'turn', ({ input }) => input === key, near)
  const body = open?.body ?? record?.data.body
  if (!body) return record && { text: (await endedTurn(thread, record)).text }
  const { text, messages: stored } = await thread.items.load(body)
  const linked = stored && linkFiles(stored, open?.files ?? record?.data.files)
  return { text, messages: linked && (await Promise.all(linked.map((message) => loadMessage(thread.items, message)))) }
}
