// What holds for the whole app is one item, so that an instance learns all of it with one read.
import { digest, normalUserId } from '../../record/names'
import { isoTime } from '../../record/thread'
import { SharedItem, type SharedPorts } from './shared-item'

/** Longer than a batch waits for the cleanup that adds it up. */
const ERASED_MS = 2 * 86_400_000
const MAX_ERASED = 2000

export interface Controls {
  paused: boolean
  disabledTools: string[]
}

/** Tokens, on a day in UTC. */
export interface Spent {
  day: string
  tokens: number
  /** The last that were counted, so that one whose answer was lost is not counted again. */
  batches?: string[]
}

export interface StoredControls extends Controls {
  /** What release 2 counted against the app's budget. It is only read. */
  spent?: Spent
  /** How long the last few calls took, in milliseconds, of each tool that states no timeout. */
  toolTimes?: [tool: string, times: number[]][]
  /** When one of those last changed. */
  timedAt?: number
  /** People who were erased lately, of whom an instance may still hold usage that it has not written. */
  erased?: { person: string; at: number }[]
}

export const dayOf = (at: number): string => isoTime(at).slice(0, 10)

/** Names a person in a key, or in what outlives their erasure. */
export const personHash = (userId: string): string => digest(normalUserId(userId), 24)

export const SPENT = 'usage/spent/'

/** Holds a `Spent`, under a budget for each person. Cleanup deletes it when its day has passed. */
export const spentKey = (day: string, userId: string): string => `${SPENT}${day}/${personHash(userId)}`

/** The app's total is the sum of these. Each instance adds to one of them, so that few contend for any. */
export const appSpentKeys = (day: string): string[] => Array.from({ length: 8 }, (_, n) => `${SPENT}${day}/app-${n}`)

export function controlsItem(ports: SharedPorts): SharedItem<StoredControls> {
  return new SharedItem<StoredControls>(ports, 'controls', { paused: false, disabledTools: [] })
}

export function withErased({ erased = [], ...rest }: StoredControls, userIds: string[], at: number): StoredControls {
  const added = userIds.map((id) => ({ person: personHash(id), at }))
  return { ...rest, erased: [...erased.filter((one) => one.at > at - ERASED_MS), ...added].slice(-MAX_ERASED) }
}

/** If more people have been erased since then than the list holds, anyone may be among them. */
export function wasErasedSince({ erased = [] }: StoredControls, since: number): (userId: string) => boolean {
  const people = erased.filter(({ at }) => at >= since).map(({ person }) => person)
  const known = new Set(people)
  return (userId) => people.length >= MAX_ERASED || (known.size > 0 && known.has(personHash(userId)))
}
