// The one place that knows how a head is stored. The rest of the code sees `Head`.
import { ThreadError } from './errors'
import { upgrade, type Format1Head } from './format-1'
import type { Head } from './head'
import { assertFormat } from './items'

export type StoredHead = Head | Format1Head

/** What later builds may add to format 2, and this one knows. */
const KNOWN_FEATURES: string[] = []

export function openHead(stored: StoredHead, what: string): Head {
  assertFormat(stored, what)
  const head = stored.format === 1 ? upgrade(stored) : stored
  const unknown = head.features?.find((feature) => !KNOWN_FEATURES.includes(feature))
  if (unknown === undefined) return head
  throw new ThreadError(
    'unknown_format',
    `${what} uses ${JSON.stringify(unknown)}, which this build lacks. Upgrade it.`,
  )
}
