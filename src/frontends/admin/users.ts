import { z } from 'zod'
import { access } from '../../http/access/rules'
import type { App } from '../../http/app'
import { refuseQuery } from '../../http/input'
import { route } from '../../http/route'
import { erasePerson, exportPerson, type PersonalStores } from '../../threads/people/personal-data'
import { threadExport } from './threads/answers'

const body = z.strictObject({
  userId: z
    .string()
    .trim()
    .min(1, 'must not be empty.')
    .max(400)
    .refine((id) => id.isWellFormed(), 'must be Unicode text.')
    .describe("A person's id in a channel, or their Entra object id."),
})

const person = z.object({ userId: z.string(), ids: z.array(z.string()).describe('Every id that was found for them.') })
const valuesByKey = z.record(z.string(), z.unknown())

const storesOf = ({ engine, threadStorage, dataStorage }: App): PersonalStores => ({
  threads: engine.threads,
  threadStorage,
  dataStorage,
})

export const routes = [
  route({
    id: 'exportUser',
    summary: "Export a person's data",
    method: 'post',
    path: '/users/export',
    access: access.operator,
    middleware: [refuseQuery],
    body,
    answer: person.extend({ threads: z.array(threadExport), data: valuesByKey, records: valuesByKey }),
    handle: ({ body: { userId }, audit }, app) =>
      exportPerson(storesOf(app), userId, ({ threadIds }) => audit('user.export', { userId, threadIds })),
  }),

  route({
    id: 'eraseUser',
    summary: "Erase a person's data",
    method: 'post',
    path: '/users/erase',
    access: access.operator,
    middleware: [refuseQuery],
    body,
    answer: person.extend({ erased: z.object({ threads: z.int(), data: z.int(), records: z.int() }) }),
    handle: ({ body: { userId }, audit }, app) =>
      erasePerson(storesOf(app), userId, ({ threadIds }) => audit('user.erase', { userId, threadIds })),
  }),
]
