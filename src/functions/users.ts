import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import { z } from 'zod'
import { digest } from '../record/names'
import type { StorageV2, StorageValue } from '../storage/contract'
import { findPerson, type Person } from '../threads/people/person'
import { dataKeys, recordKeys } from '../threads/people/person-keys'
import { json, readJson } from './http'
import type { Runtime } from './runtime'
import { matchSubRoute, refuseQuery } from './sub-routes'

export const userBody = z.strictObject({
  userId: z
    .string()
    .trim()
    .min(1, 'must not be empty.')
    .max(400)
    .refine((id) => id.isWellFormed(), 'must be Unicode text.')
    .describe("A person's id in a channel, or their Entra object id."),
})

export async function handle(request: HttpRequest, runtime: Runtime): Promise<HttpResponseInit> {
  const { target } = matchSubRoute(request, { 'POST export': exportPerson, 'POST erase': erasePerson })
  refuseQuery(request)
  const { userId } = await readJson(request, userBody)
  return json(await target(runtime, userId))
}

async function exportPerson({ engine, dataStorage, threadStorage, log }: Runtime, userId: string): Promise<object> {
  const person = await findPerson(engine.threads, userId)
  log('info', 'audit', { action: 'user.export', userId, threadIds: person.threadIds })
  const threads: object[] = []
  for (const threadId of person.threadIds) {
    const thread = await engine.threads.export(threadId)
    if (thread) threads.push(thread)
  }
  const data = await valuesOf(dataStorage, await dataKeys(dataStorage, person))
  const records = await valuesOf(threadStorage, await recordKeys(threadStorage, person))
  return { userId, ids: person.ids, threads, data, records }
}

async function erasePerson({ engine, dataStorage, threadStorage, log }: Runtime, userId: string): Promise<object> {
  // Only the threads tie a person's ids together, and an erased thread is no longer listed. So what they revealed is
  // stored until all is done, and a call that is repeated after a crash goes on from that.
  const planKey = (id: string): string => `erasures/${digest(id, 32)}`
  const unfinished = (await threadStorage.read<Person>([planKey(userId)])).value(planKey(userId))
  const person = await findPerson(engine.threads, userId, unfinished)
  log('info', 'audit', { action: 'user.erase', userId, threadIds: person.threadIds })
  const plans = person.ids.map(planKey)
  await threadStorage.write(Object.fromEntries(plans.map((key) => [key, person])))

  // Threads go first: that stops their turns, which could write more data.
  for (const threadId of person.threadIds) await engine.threads.erase(threadId)
  const data = await remove(dataStorage, await dataKeys(dataStorage, person))
  const records = await remove(threadStorage, await recordKeys(threadStorage, person))

  await threadStorage.delete(plans.filter((key) => key !== planKey(userId)))
  await threadStorage.delete([planKey(userId)])
  return { userId, ids: person.ids, erased: { threads: person.threadIds.length, data, records } }
}

async function valuesOf(storage: StorageV2, keys: string[]): Promise<Record<string, StorageValue | undefined>> {
  const results = await storage.read(keys)
  return Object.fromEntries([...results].map(({ key, value }) => [key, value]))
}

async function remove(storage: StorageV2, keys: string[]): Promise<number> {
  return [...(await storage.delete(keys))].filter(({ status }) => status === 'succeeded').length
}
