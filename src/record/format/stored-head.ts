// The one place that knows how a head is stored. The rest of the code sees `Head`.
import { ThreadError } from '../errors'
import type { Head } from '../head'
import { entriesFrom, stampsOf } from '../indexes/index-keys'
import { assertFormat } from '../logs/item-shelf'
import { fromFormat1, type Format1Head } from './format-1'
import { fromFormat2, type Format2Head } from './format-2'
import { pack, unpack, type Packed } from './packing'

/** A later build names in `features` what it has added to today's format. This build knows of no such addition. */
export type StoredHead = ({ format: 2 | Head['format']; features?: string[] } & Packed) | Format1Head

export function openHead(stored: StoredHead, what: string): Head {
  assertFormat(stored, what)
  if (stored.format === 1) return fromFormat2(fromFormat1(stored))
  const { format, features } = stored
  if (features?.length) {
    const feature = JSON.stringify(features[0])
    throw new ThreadError('unknown_format', `${what} uses ${feature}, which this build lacks. Upgrade it.`)
  }
  const fields = unpack(stored) as Format2Head & Omit<Head, 'format'>
  const head = format === 2 ? fromFormat2(fields) : { format, ...fields }
  head.index.entries = entriesFrom(head, head.index.entries)
  return head
}

/** The names of index entries follow from the rest of the head, so only their stamps are stored. */
export function storedHead(head: Head): StoredHead {
  const { format, ...rest } = head
  return { format, ...pack({ ...rest, index: { ...head.index, entries: stampsOf(head) } }) }
}
