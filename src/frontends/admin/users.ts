import { z } from 'zod'
import { access } from '../../http/access/rules'
import type { App } from '../../http/app'
import { refuseQuery } from '../../http/input'
import { jsonStream } from '../../http/json-stream'
import { route } from '../../http/route'
import { erasePerson, exportPerson, type PersonalStores } from '../../threads/people/personal-data'
import { threadExport } from './threads/answers'

/** More than a channel's id may have, or a token in a header can hold. */
const MAX_ID_LENGTH = 16_384

const body = z.strictObject({
  userId: z
    .string()
    .max(MAX_ID_LENGTH)
    .refine((id) => id.trim() !== '', 'must not be empty.')
    .describe("A person's id in a channel, or their Entra object id."),
})

const person = z.object({ userId: z.string(), ids: z.array(z.string()).describe('Every id that was found for them.') })
const valuesByKey = z.record(z.string(), z.unknown())

const storesOf = ({ engine, threadStorage, dataStorage }: App): PersonalStores => ({
  threads: engine.threads,
  usage: engine.controls.usage,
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
    answer: person.extend({
      threads: z.array(threadExport),
      usage: z.array(valuesByKey),
      data: valuesByKey,
      records: valuesByKey,
    }),
    handle: async ({ body, audit }, app) =>
      jsonStream(
        app.log,
        await exportPerson(storesOf(app), body.userId, (userId, { threadIds }) =>
          audit('user.export', { userId, threadIds }),
        ),
      ),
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
    handle: ({ body, audit }, app) =>
      erasePerson(storesOf(app), body.userId, (userId, { threadIds }) => audit('user.erase', { userId, threadIds })),
  }),
]
