// A log's links form a tree that grows at its right edge, so sealing never rewrites what was sealed before.
import type { Entry, Link, SegmentLog } from '../head'
import type { Items, Section } from './items'

const LINKS_A_LEVEL = 7
export const SEGMENT_LENGTH = 64 * 1024

/** What is known of the entries below a link without reading them. */
interface Span {
  count: number
  lastPosition: number
  oldestAt: number
  minTurn: number
  maxTurn: number
}

export type SpanFilter = (span: Span) => boolean

function spanOfLink([, , count, lastPosition, oldestAt, minTurn = 0, maxTurn = 0]: Link): Span {
  return { count, lastPosition, oldestAt, minTurn, maxTurn }
}

function spanOfEntry({ position, at, turn = 0 }: Entry<unknown>): Span {
  return { count: 1, lastPosition: position, oldestAt: at, minTurn: turn, maxTurn: turn }
}

export function spanOf(log: SegmentLog<unknown>): Span {
  return [...log.links.map(spanOfLink), ...log.tail.map(spanOfEntry)].reduce(
    (all, span) => ({
      count: all.count + span.count,
      lastPosition: span.lastPosition,
      oldestAt: Math.min(all.oldestAt, span.oldestAt),
      minTurn: Math.min(all.minTurn, span.minTurn),
      maxTurn: Math.max(all.maxTurn, span.maxTurn),
    }),
    { count: 0, lastPosition: 0, oldestAt: Infinity, minTurn: Infinity, maxTurn: 0 },
  )
}

function linkTo(id: string, level: number, content: SegmentLog<unknown>): Link {
  const { count, lastPosition, oldestAt, minTurn, maxTurn } = spanOf(content)
  return maxTurn === 0
    ? [id, level, count, lastPosition, oldestAt]
    : [id, level, count, lastPosition, oldestAt, minTurn, maxTurn]
}

async function readSegment<T>(items: Items, [id]: Link): Promise<SegmentLog<T>> {
  return JSON.parse(await items.text(id)) as SegmentLog<T>
}

/** The log's tail as its next segment. As in counting, each level that is full is carried into it, so it is one write. */
export function nextSegment(log: SegmentLog<unknown>): Section {
  const { links, tail } = log
  let level = 0
  while (links.at(-LINKS_A_LEVEL * (level + 1))?.[1] === level) level++
  const staying = links.length - LINKS_A_LEVEL * level
  const content = { links: links.slice(staying), tail }
  return {
    content,
    link: (id) =>
      void Object.assign(log, { links: [...links.slice(0, staying), linkTo(id, level, content)], tail: [] }),
  }
}

/** Moves the tail into segments if its JSON is longer than `limit`. */
export function seal(items: Items, log: SegmentLog<unknown>, limit: number): void {
  const { tail } = log
  const lengths = tail.map((entry) => JSON.stringify(entry).length)
  if (lengths.reduce((sum, length) => sum + length, 0) <= limit) return
  let start = 0
  let length = 0
  for (const [index, entryLength] of lengths.entries()) {
    length += entryLength
    if (length < SEGMENT_LENGTH && index < lengths.length - 1) continue
    log.tail = tail.slice(start, index + 1)
    const { content, link } = nextSegment(log)
    link(items.add('segment', JSON.stringify(content)))
    start = index + 1
    length = 0
  }
}

/** The entries that the filter wants, in order. Segments that it does not want are not read. */
export async function readLog<T>(
  items: Items,
  log: SegmentLog<T>,
  wants: SpanFilter = () => true,
): Promise<Entry<T>[]> {
  const sealed = await Promise.all(
    log.links
      .filter((link) => wants(spanOfLink(link)))
      .map(async (link) => readLog(items, await readSegment<T>(items, link), wants)),
  )
  return [...sealed.flat(), ...log.tail.filter((entry) => wants(spanOfEntry(entry)))]
}

/** Entries one by one, reading a segment only when it is reached. */
export async function* walkLog<T>(
  items: Items,
  log: SegmentLog<T>,
  order: 'asc' | 'desc',
  wants: SpanFilter = () => true,
): AsyncGenerator<Entry<T>> {
  const parts = [...log.links, ...log.tail]
  for (const part of order === 'asc' ? parts : parts.reverse()) {
    if (!Array.isArray(part)) {
      if (wants(spanOfEntry(part))) yield part
    } else if (wants(spanOfLink(part))) {
      yield* walkLog(items, await readSegment<T>(items, part), order, wants)
    }
  }
}

type Edit<T> = (entry: Entry<T>) => Entry<T> | undefined | Promise<Entry<T> | undefined>

/** Replaces or drops the entries that the filter wants. Only segments that change are written anew. */
export async function rewriteLog<T>(
  items: Items,
  log: SegmentLog<T>,
  wants: SpanFilter,
  edit: Edit<T>,
): Promise<SegmentLog<T>> {
  const links: Link[] = []
  for (const link of log.links) {
    if (!wants(spanOfLink(link))) {
      links.push(link)
      continue
    }
    const content = await rewriteLog(items, await readSegment<T>(items, link), wants, edit)
    const text = JSON.stringify(content)
    const isEmpty = content.links.length + content.tail.length === 0
    if (text === (await items.text(link[0]))) links.push(link)
    else if (!isEmpty) links.push(linkTo(items.add('segment', text), link[1], content))
  }
  const tail: Entry<T>[] = []
  for (const entry of log.tail) {
    const edited = wants(spanOfEntry(entry)) ? await edit(entry) : entry
    if (edited) tail.push(edited)
  }
  return { links, tail }
}
