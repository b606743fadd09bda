import pMap, { pMapIterable } from 'p-map'
import { digest } from '../../record/names'
import type { StorageV2 } from '../../storage/contract'
import type { UsageLog } from '../controls/usage-log'
import { jsonArray, jsonEntries, jsonObject, type JsonText } from '../json-text'
import { LARGE_READS_AT_ONCE } from '../paging'
import type { Threads } from '../threads'
import { aliasesPrefix } from './aliases'
import { findPerson, isOfOthers, type Person } from './person'
import { dataRanges, keysIn, recordRanges, type KeyRange } from './person-keys'

/** Wherever a person's data may be. */
export interface PersonalStores {
  threads: Threads
  threadStorage: StorageV2
  dataStorage: StorageV2
  usage: Pick<UsageLog, 'rowsOf' | 'erase'>
}

type Found = Pick<Person, 'ids'> & { userId: string }

/** For this long after an erasure, a repeat of it is not taken to mean the id without its spaces. */
const PADDED_ID_SECONDS = 30 * 86_400

const THREADS_A_PLAN = 200
const THREADS_AT_ONCE = 8

const planKey = (id: string): string => `erasures/${digest(id, 32)}`

/**
 * Spaces round an id are taken for a slip of the hand, unless someone is known by just that id. An erased thread
 * is no longer listed, and no longer ties a person's ids together, so an erasure that was cut short adds its plan.
 */
async function whoIs(stores: PersonalStores, userId: string): Promise<{ userId: string; person: Person }> {
  const { threads, threadStorage, dataStorage } = stores
  const plan = (await threadStorage.read<Person>([planKey(userId)])).value(planKey(userId))
  const person = await findPerson(threads, threadStorage, userId, plan)
  const meant =
    userId === userId.trim() ||
    plan !== undefined ||
    person.threadIds.length > 0 ||
    (await keysIn(threadStorage, [{ prefix: aliasesPrefix(userId) }])).length > 0 ||
    (await keysIn(dataStorage, dataRanges(person))).length > 0 ||
    (await keysIn(threadStorage, recordRanges(person))).length > 0
  return meant ? { userId, person } : whoIs(stores, userId.trim())
}

/** JSON text, a piece at a time. `onFound` is told whose data it is before any is read. */
export async function exportPerson(
  stores: PersonalStores,
  typedId: string,
  onFound: (userId: string, person: Person) => void,
): Promise<JsonText> {
  const { threads, dataStorage, threadStorage } = stores
  const { userId, person } = await whoIs(stores, typedId)
  onFound(userId, person)
  async function* exports(): AsyncGenerator<JsonText> {
    for (const threadId of person.threadIds) {
      const thread = await threads.export(threadId, (head) => !isOfOthers(person, head))
      if (thread) yield thread
    }
  }
  return jsonObject({
    userId,
    ids: person.ids,
    threads: jsonArray(exports()),
    usage: await stores.usage.rowsOf(person.ids),
    data: jsonEntries(valuesOf(dataStorage, await keysIn(dataStorage, dataRanges(person)))),
    records: jsonEntries(valuesOf(threadStorage, await keysIn(threadStorage, recordRanges(person)))),
  })
}

/** `onFound` is told whose data it is before any is erased. */
export async function erasePerson(
  stores: PersonalStores,
  typedId: string,
  onFound: (userId: string, person: Person) => void,
): Promise<Found & { erased: Record<'threads' | 'data' | 'records', number> }> {
  const { threads, dataStorage, threadStorage } = stores
  const { userId, person } = await whoIs(stores, typedId)
  onFound(userId, person)

  const spared = new Set<string>()
  const erase = (threadId: string): Promise<boolean> =>
    threads.erase(threadId, (head) => {
      if (isOfOthers(person, head)) spared.add(threadId)
      return !spared.has(threadId)
    })

  // Threads go first: that stops their turns, which could write more data.
  const left = [...person.threadIds]
  do {
    // The plan names only those that are being erased, so it stays small however many there are.
    const threadIds = left.splice(0, THREADS_A_PLAN)
    await threadStorage.write(Object.fromEntries(person.ids.map((id) => [planKey(id), { ...person, threadIds }])))
    await pMap(threadIds, erase, { concurrency: THREADS_AT_ONCE })
  } while (left.length > 0)
  for (const id of person.ids) await threads.eraseRemains(id)
  await stores.usage.erase(person.ids)
  const data = await remove(dataStorage, dataRanges(person))
  const records = await remove(threadStorage, recordRanges(person))
  await remove(
    threadStorage,
    person.ids.map((id) => ({ prefix: aliasesPrefix(id) })),
  )

  for (const id of [...person.ids.filter((other) => other !== userId), userId]) {
    if (id === id.trim()) await threadStorage.delete([planKey(id)])
    else
      await threadStorage.write({ [planKey(id)]: { ids: [], channels: [], threadIds: [] } }, { ttl: PADDED_ID_SECONDS })
  }
  return { userId, ids: person.ids, erased: { threads: person.threadIds.length - spared.size, data, records } }
}

function valuesOf(storage: StorageV2, keys: string[]): AsyncIterable<[string, unknown]> {
  const entry = async (key: string): Promise<[string, unknown]> => [key, (await storage.read([key])).get(key).value]
  return pMapIterable(keys, entry, { concurrency: LARGE_READS_AT_ONCE })
}

async function remove(storage: StorageV2, ranges: KeyRange[]): Promise<number> {
  const results = await storage.delete(await keysIn(storage, ranges))
  await pMap(ranges, async ({ prefix }) => storage.purge?.(prefix), { concurrency: 4 })
  return [...results].filter(({ status }) => status === 'succeeded').length
}
