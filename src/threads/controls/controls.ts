// What holds for the whole app is one item, so that an instance learns all of it with one read.
import { digest, normalUserId } from '../../record/names'
import type { Clock } from '../../record/ports'
import { isoTime } from '../../record/thread'
import type { StorageV2 } from '../../storage/contract'
import { SharedItem } from './shared-item'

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
  /** Counted only under a budget for the whole app. */
  spent?: Spent
  /** How long the last few calls took, in milliseconds, of each tool that states no timeout. */
  toolTimes?: [tool: string, times: number[]][]
  /** People who were erased lately, of whom an instance may still hold usage that it has not written. */
  erased?: { person: string; at: number }[]
}

export const dayOf = (at: number): string => isoTime(at).slice(0, 10)

/** Names a person in a key, or in what outlives their erasure. */
export const personHash = (userId: string): string => digest(normalUserId(userId), 24)

export const SPENT = 'usage/spent/'

/** Holds a `Spent`, under a budget for each person. Cleanup deletes it when its day has passed. */
export const spentKey = (day: string, userId: string): string => `${SPENT}${day}/${personHash(userId)}`

export function controlsItem(ports: { storage: StorageV2; clock: Clock }): SharedItem<StoredControls> {
  return new SharedItem<StoredControls>(ports, 'controls', { paused: false, disabledTools: [] })
}

export function wasErasedSince({ erased = [] }: StoredControls, userId: string, since: number): boolean {
  return erased.some(({ person, at }) => at >= since && person === personHash(userId))
}
