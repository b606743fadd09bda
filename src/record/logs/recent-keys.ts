// How a thread knows a redelivery: by the keys of the last 200 inputs that began.
import type { Head } from '../head'
import { INPUT_KEY_LENGTH } from '../names'
import type { Thread } from '../thread'
import type { Section } from './items'

const REMEMBERED = 200
/** One new key in 1,300 starts like a sealed one, and costs a read. */
const START_LENGTH = 3
const SEALED_FROM = 16

function split(text: string, length: number): string[] {
  return Array.from({ length: text.length / length }, (_, index) => text.slice(index * length, (index + 1) * length))
}

/** Gives the remembered keys, oldest first. */
export async function recentKeys({ head, items }: Thread): Promise<string[]> {
  const { latest, earlier } = head.inbox.recent
  // A sealed key is forgotten by dropping its start.
  const sealed = earlier
    ? (await items.load(earlier.keys)).slice((-earlier.starts.length / START_LENGTH) * INPUT_KEY_LENGTH)
    : ''
  return split(sealed + latest, INPUT_KEY_LENGTH)
}

export async function hasBegun(thread: Thread, key: string): Promise<boolean> {
  const { latest, earlier } = thread.head.inbox.recent
  if (split(latest, INPUT_KEY_LENGTH).includes(key)) return true
  const mayBeSealed = split(earlier?.starts ?? '', START_LENGTH).includes(key.slice(0, START_LENGTH))
  return mayBeSealed && (await recentKeys(thread)).includes(key)
}

export function lastBegun({ inbox }: Head): string | undefined {
  return inbox.recent.latest.slice(-INPUT_KEY_LENGTH) || undefined
}

export function noteBegun({ inbox: { recent } }: Head, key: string): void {
  recent.latest = (recent.latest + key).slice(-REMEMBERED * INPUT_KEY_LENGTH)
  const room = REMEMBERED - recent.latest.length / INPUT_KEY_LENGTH
  recent.earlier =
    room > 0 && recent.earlier
      ? { ...recent.earlier, starts: recent.earlier.starts.slice(-room * START_LENGTH) }
      : undefined
}

/** The keys to seal, if enough have gathered. The newest stays, for `lastBegun`. */
export async function keysToSeal(thread: Thread): Promise<Section | undefined> {
  const { recent } = thread.head.inbox
  if (recent.latest.length < SEALED_FROM * INPUT_KEY_LENGTH) return undefined
  // If the sealed ones cannot be read just now, these can wait.
  const keys = (await recentKeys(thread).catch(() => undefined))?.slice(0, -1)
  return (
    keys && {
      content: keys.join(''),
      link(item) {
        recent.earlier = { starts: keys.map((key) => key.slice(0, START_LENGTH)).join(''), keys: { item } }
        recent.latest = recent.latest.slice(-INPUT_KEY_LENGTH)
      },
    }
  )
}
