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

type Query = NonNullable<RequestOptions['query']>

/** One meaning of what was typed. `gives` knows its threads, so that a later meaning does not give them again. */
interface Reading {
  query: Query
  gives?(thread: Thread): boolean
}

/** The API counts a held thread as running. */
function statusQuery(status: string | undefined): Query {
  if (status === 'delayed') return { status: 'running', held: 'true' }
  return { status, held: status === 'running' ? 'false' : undefined }
}

function readingsOf(text: string, status?: string): Reading[] {
  const filter = statusQuery(status)
  const { reference } = referenceIn(text) ?? {}
  if (!text || reference) return [{ query: reference ? { reference } : filter }]
  const isId = (id: string | undefined): boolean => id?.toLowerCase() === text.toLowerCase()
  const isGuid = /^[\da-f-]{36}$/i.test(text)
  const byThreadId: Reading = { query: { reference: text }, gives: ({ id }) => isId(id) }
  return [
    ...(/^[\da-f]{32}$/i.test(text) ? [byThreadId] : []),
    { query: { ...filter, conversationId: text }, gives: ({ conversationId }) => conversationId === text },
    {
      query: { ...filter, userId: text },
      gives: ({ user }) => [user?.id, user?.aadObjectId].some((id) => (isGuid ? isId(id) : id === text)),
    },
    { query: { ...filter, q: text.slice(0, 200) } },
  ]
}

/** The operator need not say what they typed: a page has the next threads of every reading. */
export function threadSearch(text: string, status?: string): (cursor?: string) => Promise<Page<Thread>> {
  const readings = readingsOf(text, status)
  // A cursor holds that of each reading, and none for one that has ended.
  return async (cursor) => {
    const cursors = cursor === undefined ? undefined : new URLSearchParams(cursor)
    const read = async ({ query }: Reading, index: number): Promise<Page<Thread>> => {
      if (cursors && !cursors.has(`${index}`)) return { items: [] }
      const page = await getPage<Thread>('threads', {
        ...query,
        limit: 25,
        cursor: cursors?.get(`${index}`) ?? undefined,
      })
      const earlier = readings.slice(0, index)
      return { ...page, items: page.items.filter((thread) => !earlier.some((one) => one.gives?.(thread))) }
    }
    const pages = await Promise.all(readings.map(read))
    const next = new URLSearchParams(pages.flatMap((page, index) => (page.cursor ? [[`${index}`, page.cursor]] : [])))
    return {
      items: pages.flatMap(({ items }) => items).sort((a, b) => b.lastActivityAt.localeCompare(a.lastActivityAt)),
      cursor: next.toString() || undefined,
    }
  }
}
