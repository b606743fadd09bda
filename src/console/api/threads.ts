import { Store } from '../store'
import { getJson, isMissing, type RequestOptions } from './request'
import type { Page, Thread } from './shapes'

/** Counts the changes that this tab knows of, so that every view can look again at once. */
export const changes = new Store(0)
export const announceChange = (): void => changes.set(changes.value + 1)

export function threadPath(...parts: (string | number)[]): string {
  return ['threads', ...parts.map(encodeURIComponent)].join('/')
}

/** Every list answers under the last word of its path. */
export async function getPage<T>(path: string, query: RequestOptions['query'], signal?: AbortSignal): Promise<Page<T>> {
  const body = await getJson<Record<string, unknown>>(path, { query, signal })
  return { items: body[path.slice(path.lastIndexOf('/') + 1)] as T[], cursor: body.cursor as string | undefined }
}

export async function getIfKept<T>(path: string, signal?: AbortSignal): Promise<T | undefined> {
  try {
    return await getJson<T>(path, { signal })
  } catch (error) {
    if (isMissing(error)) return undefined
    throw error
  }
}

export async function change<T>(method: RequestOptions['method'], path: string, options?: RequestOptions): Promise<T> {
  try {
    return await getJson<T>(path, { method, ...options })
  } finally {
    // A refusal often means that someone else acted first, and a lost answer may have taken effect.
    announceChange()
    // The queue worker acts on it a moment later.
    setTimeout(announceChange, 2000)
  }
}

/** Finds a failure reference even when the whole message around it was pasted. */
export function referenceIn(text: string): { reference: string; turn: number } | undefined {
  const [reference, turn] = /\b[0-9a-f]{32}-(\d+)\b/i.exec(text) ?? []
  return reference ? { reference: reference.toLowerCase(), turn: Number(turn) } : undefined
}

/** The operator need not say what they typed: each reading is tried until one finds something. */
export function threadSearch(text: string, status?: string): (cursor?: string) => Promise<Page<Thread>> {
  const reference = referenceIn(text)?.reference ?? /^[0-9a-f]{32}$/i.exec(text)?.[0]
  const byText = [{ conversationId: text }, { userId: text }, { q: text.slice(0, 200) }]
  const readings = [...(reference ? [{ reference }] : []), ...(text ? byText : [{}]).map((one) => ({ ...one, status }))]
  // A cursor begins with the number of its reading, so that it also works after a reload.
  const read = async (index: number, cursor?: string): Promise<Page<Thread>> => {
    const page = await getPage<Thread>('threads', { ...readings[index], limit: 25, cursor })
    return { ...page, cursor: page.cursor && `${index}${page.cursor}` }
  }
  let found = 0
  return async (cursor) => {
    if (cursor) return read(Number(cursor[0]), cursor.slice(1))
    for (let index = found; index < readings.length; index++) {
      const page = await read(index)
      if (page.items.length === 0 && !page.cursor) continue
      found = index
      return page
    }
    return { items: [] }
  }
}
