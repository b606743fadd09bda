import { digest } from '../../record/names'
import type { StorageV2, StorageValue } from '../../storage/contract'
import type { Threads } from '../threads'
import { findPerson, type Person } from './person'
import { dataKeys, recordKeys } from './person-keys'

/** Wherever a person's data may be. */
export interface PersonalStores {
  threads: Threads
  threadStorage: StorageV2
  dataStorage: StorageV2
}

type Found = Pick<Person, 'ids'> & { userId: string }
type Values = Record<string, StorageValue | undefined>

/** `onFound` is told whose data it is before any is read. */
export async function exportPerson(
  { threads, dataStorage, threadStorage }: PersonalStores,
  userId: string,
  onFound: (person: Person) => void,
): Promise<Found & { threads: object[]; data: Values; records: Values }> {
  const person = await findPerson(threads, userId)
  onFound(person)
  const exported: object[] = []
  for (const threadId of person.threadIds) {
    const thread = await threads.export(threadId)
    if (thread) exported.push(thread)
  }
  const data = await valuesOf(dataStorage, await dataKeys(dataStorage, person))
  const records = await valuesOf(threadStorage, await recordKeys(threadStorage, person))
  return { userId, ids: person.ids, threads: exported, data, records }
}

/** `onFound` is told whose data it is before any is erased. */
export async function erasePerson(
  { threads, dataStorage, threadStorage }: PersonalStores,
  userId: string,
  onFound: (person: Person) => void,
): Promise<Found & { erased: Record<'threads' | 'data' | 'records', number> }> {
  // Only the threads tie a person's ids together, and an erased thread is no longer listed. So what they revealed is
  // stored until all is done, and a call that is repeated after a crash goes on from that.
  const planKey = (id: string): string => `erasures/${digest(id, 32)}`
  const unfinished = (await threadStorage.read<Person>([planKey(userId)])).value(planKey(userId))
  const person = await findPerson(threads, userId, unfinished)
  onFound(person)
  const plans = person.ids.map(planKey)
  await threadStorage.write(Object.fromEntries(plans.map((key) => [key, person])))

  // Threads go first: that stops their turns, which could write more data.
  for (const threadId of person.threadIds) await threads.erase(threadId)
  const data = await remove(dataStorage, await dataKeys(dataStorage, person))
  const records = await remove(threadStorage, await recordKeys(threadStorage, person))

  await threadStorage.delete(plans.filter((key) => key !== planKey(userId)))
  await threadStorage.delete([planKey(userId)])
  return { userId, ids: person.ids, erased: { threads: person.threadIds.length, data, records } }
}

async function valuesOf(storage: StorageV2, keys: string[]): Promise<Values> {
  const results = await storage.read(keys)
  return Object.fromEntries([...results].map(({ key, value }) => [key, value]))
}

async function remove(storage: StorageV2, keys: string[]): Promise<number> {
  return [...(await storage.delete(keys))].filter(({ status }) => status === 'succeeded').length
}
