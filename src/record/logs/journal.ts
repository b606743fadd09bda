// The rules of the journal: open turns in the head, and everything finished in one log.
import pMap from 'p-map'
import { ThreadError, TurnAlreadyFinishedError, TurnFinishedError } from '../errors'
import {
  emptyLog,
  type Entry,
  type FinishedTurn,
  type Head,
  type JournalRecord,
  type OpenTurn,
  type StoredEvent,
} from '../head'
import { isoTime, noteUnlinked, type Draft, type Thread } from '../thread'
import type { Delivery, Envelope, JournalTurn, Rating } from '../views'
import { readLog, rewriteLog, walkLog, type SpanFilter } from './segment-log'

const MAX_OPEN_TURNS = 100
const READS_AT_ONCE = 8

export type RecordOf<Kind extends JournalRecord['kind']> = Entry<Extract<JournalRecord, { kind: Kind }>>

export function turnsBetween(first: number, last: number): SpanFilter {
  return ({ minTurn, maxTurn }) => maxTurn >= first && minTurn <= last
}

export function addRecord({ head, now }: Draft, turn: number, data: JournalRecord, at = now): void {
  head.journal.log.tail.push({ position: head.journal.sequence, at, turn, data })
}

export async function readRecords<Kind extends JournalRecord['kind']>(
  { head, items }: Thread,
  kind: Kind,
  wants?: SpanFilter,
): Promise<RecordOf<Kind>[]> {
  return (await readLog(items, head.journal.log, wants)).filter(
    (entry): entry is RecordOf<Kind> => entry.data.kind === kind,
  )
}

export async function* walkRecords<Kind extends JournalRecord['kind']>(
  { head, items }: Thread,
  kind: Kind,
  wants?: SpanFilter,
  order: 'asc' | 'desc' = 'asc',
): AsyncGenerator<RecordOf<Kind>> {
  for await (const entry of walkLog(items, head.journal.log, order, wants)) {
    if (entry.data.kind === kind) yield entry as RecordOf<Kind>
  }
}

/** The newest record of a kind that passes the test. */
export async function findRecord<Kind extends JournalRecord['kind']>(
  thread: Thread,
  kind: Kind,
  test: (record: RecordOf<Kind>['data']) => boolean,
  wants?: SpanFilter,
): Promise<RecordOf<Kind> | undefined> {
  for await (const record of walkRecords(thread, kind, wants, 'desc')) if (test(record.data)) return record
  return undefined
}

export async function dropRecords(
  draft: Draft,
  drops: (entry: Entry<JournalRecord>) => boolean,
  wants: SpanFilter = () => true,
): Promise<void> {
  draft.head.journal.log = await rewriteLog(draft.items, draft.head.journal.log, wants, (entry) => {
    if (!drops(entry)) return entry
    noteUnlinked(draft)
    return undefined
  })
}

async function isFinished(thread: Thread, turn: number): Promise<boolean> {
  const { open, lastTurn, expiredTurn = 0 } = thread.head.journal
  if (turn > lastTurn || open.some((entry) => entry.turn === turn)) return false
  return turn <= expiredTurn || (await findRecord(thread, 'turn', () => true, turnsBetween(turn, turn))) !== undefined
}

function openTurn(head: Head, turn: number): OpenTurn {
  let open = head.journal.open.find((entry) => entry.turn === turn)
  if (!open) head.journal.open.push((open = { turn, events: emptyLog() }))
  head.journal.lastTurn = Math.max(head.journal.lastTurn, turn)
  return open
}

/** Adds an event to a turn that is known not to have finished. */
export function addEvent({ head, now }: Draft, turn: number, event: StoredEvent, at = now): Envelope {
  const entry = { position: ++head.journal.sequence, at, data: event }
  openTurn(head, turn).events.tail.push(entry)
  return envelopeOf(turn, entry)
}

/** An event whose id the turn already holds is not added again. */
export async function appendEvent(draft: Draft, turn: number, event: StoredEvent, at?: number): Promise<Envelope> {
  if (await isFinished(draft, turn)) throw new TurnFinishedError(turn)
  const { events } = openTurn(draft.head, turn)
  if (draft.head.journal.open.filter((open) => open.turn !== draft.head.active?.turn).length > MAX_OPEN_TURNS) {
    throw new ThreadError('too_many_open_turns', `A thread may have ${MAX_OPEN_TURNS} turns open. Finish one first.`)
  }
  const held = event.eventId === undefined ? [] : await readLog(draft.items, events)
  const twin = held.find(({ data }) => data.eventId === event.eventId)
  return twin ? envelopeOf(turn, twin) : addEvent(draft, turn, event, at)
}

export async function closeTurn(
  draft: Draft,
  turn: number,
  extras: Pick<FinishedTurn, 'provenance' | 'input' | 'answer' | 'body' | 'shown'> = {},
): Promise<void> {
  if (await isFinished(draft, turn)) throw new TurnAlreadyFinishedError(turn)
  const { events } = openTurn(draft.head, turn)
  draft.head.journal.open = draft.head.journal.open.filter((open) => open.turn !== turn)
  addRecord(draft, turn, { kind: 'turn', events, ...extras })
}

/** Leaves a turn that the engine is running, which goes on writing to its journal. */
export async function clearEvents(draft: Draft): Promise<void> {
  const { head } = draft
  if (head.journal.open.length > 0) noteUnlinked(draft)
  head.journal.open = head.journal.open.filter(({ turn }) => turn === head.active?.turn)
  head.journal.expiredTurn = undefined
  head.journal.rated = undefined
  await dropRecords(draft, ({ data }) =>
    ['turn', 'failed', 'replaced', 'delivery', 'rating', 'file'].includes(data.kind),
  )
}

function envelopeOf(turn: number, { position, at, data: { eventId, ...event } }: Entry<StoredEvent>): Envelope {
  return { id: eventId ?? `evt_${position}`, sequence: position, turn, time: isoTime(at), event }
}

export async function envelopesOf(
  { items }: Thread,
  { turn = 0, events }: { turn?: number; events: FinishedTurn['events'] },
  after = 0,
): Promise<Envelope[]> {
  const entries = await readLog(items, events, ({ lastPosition }) => lastPosition > after)
  return entries.map((entry) => envelopeOf(turn, entry))
}

type StoredRating = RecordOf<'rating'>['data']
type StoredTurn = Omit<JournalTurn, 'events' | 'provenance'> &
  Pick<FinishedTurn, 'provenance' | 'events' | 'shown'> & { ratings?: StoredRating[] }

export async function ratingOf({ items }: Thread, { reaction, text, user, ratedAt }: StoredRating): Promise<Rating> {
  return { reaction, ...(text && { text: await items.load(text) }), ...(user && { user }), time: isoTime(ratedAt) }
}

function deliveryOf({ attempts, reason }: RecordOf<'delivery'>['data'], at: number): Delivery {
  const time = isoTime(at)
  return reason === undefined
    ? { status: 'delivered', time, attempts }
    : { status: 'undelivered', reason, time, attempts }
}

/** Gives the turns of a range, without reading their events. */
export async function readStoredTurns(thread: Thread, first: number, last: number): Promise<StoredTurn[]> {
  const { open, log } = thread.head.journal
  const records = await readLog(thread.items, log, turnsBetween(first, last))
  const turns = new Map<number, StoredTurn>()
  for (const { turn, events } of open) {
    if (turn >= first && turn <= last) turns.set(turn, { turn, events, finished: false })
  }
  for (const { turn = 0, data } of records) {
    if (data.kind !== 'turn') continue
    turns.set(turn, { turn, events: data.events, shown: data.shown, provenance: data.provenance, finished: true })
  }
  for (const { turn = 0, at, data } of records) {
    const stored = turns.get(turn)
    if (!stored) continue
    if (data.kind === 'rating') stored.ratings = [...(stored.ratings ?? []), data]
    if (data.kind === 'replaced') stored.replacedBy = data.by
    if (data.kind === 'delivery') stored.deliveries = [...(stored.deliveries ?? []), deliveryOf(data, at)]
  }
  return [...turns.values()].sort((a, b) => a.turn - b.turn)
}

export async function turnView(
  thread: Thread,
  { shown, ratings, provenance, ...stored }: StoredTurn,
): Promise<JournalTurn> {
  const feedback = ratings && (await Promise.all(ratings.map((rating) => ratingOf(thread, rating))))
  return {
    ...stored,
    events: await envelopesOf(thread, stored),
    ...(shown && (await thread.items.load(shown))),
    ...(feedback && { feedback }),
    ...(provenance && {
      provenance: { ...provenance, sources: provenance.sources && (await thread.items.load(provenance.sources)) },
    }),
  }
}

export async function readTurns(thread: Thread, first = 0, last = Infinity): Promise<JournalTurn[]> {
  const turns = await readStoredTurns(thread, first, last)
  return pMap(turns, (stored) => turnView(thread, stored), { concurrency: READS_AT_ONCE })
}

/** The events of all turns after a sequence number, in order, with few of them in memory at once. */
export async function* walkEvents(thread: Thread, after: number): AsyncGenerator<Envelope> {
  // A record's position is the thread's sequence number when it was added, so none of its events is later.
  const isLater: SpanFilter = ({ lastPosition }) => lastPosition > after
  async function* turns(): AsyncGenerator<OpenTurn> {
    for await (const { turn = 0, data } of walkRecords(thread, 'turn', isLater)) yield { turn, events: data.events }
    yield* thread.head.journal.open
  }
  // The store lets turns overlap. So an event is held back until no turn still to come begins before it.
  const earliest: number[] = []
  for await (const { events } of turns()) {
    const first = await walkLog(thread.items, events, 'asc', isLater).next()
    earliest.push(first.done ? Infinity : first.value.position)
  }
  earliest.push(Infinity)
  for (let at = earliest.length - 2; at >= 0; at--) earliest[at] = Math.min(earliest[at]!, earliest[at + 1]!)

  let held: Envelope[] = []
  let next = 0
  for await (const turn of turns()) {
    const before = earliest[++next]!
    held = [...held, ...(await envelopesOf(thread, turn, after))].sort((a, b) => a.sequence - b.sequence)
    yield* held.filter(({ sequence }) => sequence < before)
    held = held.filter(({ sequence }) => sequence >= before)
  }
}

export async function readEvents(thread: Thread, after = 0): Promise<Envelope[]> {
  const envelopes: Envelope[] = []
  for await (const envelope of walkEvents(thread, after)) envelopes.push(envelope)
  return envelopes
}
