import type { Head } from './head'
import type { Items } from './logs/items'
import type { Ids } from './ports'

/** Moving a thread in the list by activity costs two requests, so it is not done for every turn. */
export const RELIST_MS = 600_000

/** A thread as one read or commit found it. */
export interface Thread {
  id: string
  head: Head
  items: Items
}

/** A thread within a commit: a private copy of its head, to be changed in place. */
export interface Draft extends Thread {
  now: number
  ids: Ids
}

/** It runs again whenever another writer gets in first, so it may read items but must do nothing else. */
export type Change<T> = (draft: Draft) => T | Promise<T>

export function isoTime(at: number): string
export function isoTime(at: number | undefined): string | undefined
export function isoTime(at: number | undefined): string | undefined {
  return at === undefined ? undefined : new Date(at).toISOString()
}

/** Notes that items may have lost their last link, so that cleanup comes to look for them. */
export function noteUnlinked({ head, now }: Draft): void {
  head.index.unlinkedSince ??= now
}

/** Notes a write by a person or program, as opposed to housekeeping. It brings an erased thread back, empty. */
export function markActive({ head, now }: Draft): void {
  if (head.life.erasedAt !== undefined) {
    head.life.erasedAt = undefined
    head.life.createdAt = head.index.oldestAt = now
  }
  head.life.activeAt = now
  if (now - head.index.listedAt > RELIST_MS) Object.assign(head.index, { listedAt: now, isNew: undefined })
}

/** The thread of the conversation, in which people see a sub-agent's cards. */
export const rootIdOf = ({ id, head }: Pick<Thread, 'id' | 'head'>): string => head.parent?.rootId ?? id
