import { z } from 'zod'
import { problemJson } from '../../../http/problems'
import { MAX_KEY_LENGTH, MAX_PAGE_SIZE, MAX_TTL_SECONDS, WRITE_MODES } from '../../../storage/call-input'
import { GATEWAY_MAX_KEYS } from '../../../storage/gateway-limits'

const tooManyKeys = 'is over the limit of 1,000 keys'

// Storage itself refuses a blank or overlong key, with a code that says which.
const key = z.string().meta({ minLength: 1, maxLength: MAX_KEY_LENGTH, description: 'Any text that is not blank.' })
const keys = z.array(key).max(GATEWAY_MAX_KEYS, tooManyKeys)
const version = z.string().min(1, 'must not be empty. Leave it out to set no condition').describe('Opaque.')
const value = z.looseObject({}).describe('A JSON object of at most 16 MB and 256 levels.')

const conditions = {
  expectedVersion: version.optional().describe('The version that every key must have.'),
  expectedVersions: z.record(key, version).optional().describe('By key. An entry overrides expectedVersion.'),
}

export const gatewayRequests = {
  read: z.strictObject({ keys }),
  write: z.strictObject({
    changes: z
      .record(key, value)
      .refine((changes) => Object.keys(changes).length <= GATEWAY_MAX_KEYS, tooManyKeys)
      .meta({ maxProperties: GATEWAY_MAX_KEYS }),
    mode: z.enum(WRITE_MODES).optional().describe('upsert by default.'),
    ...conditions,
    ttl: z.number().positive().max(MAX_TTL_SECONDS).optional().describe('Seconds until the items expire.'),
  }),
  delete: z.strictObject({ keys, ...conditions }),
  list: z.strictObject({
    prefix: z.string().meta({ maxLength: MAX_KEY_LENGTH, description: 'An empty prefix lists every key.' }),
    limit: z.int().min(1).optional().describe(`A page holds at most ${MAX_PAGE_SIZE} keys, whatever the limit.`),
    cursor: z.string().optional().describe('From the page before.'),
  }),
}

const results = z.record(
  key,
  z.object({
    key,
    status: z.enum(['succeeded', 'notFound', 'conflict', 'conditionNotMet']),
    version: version.optional(),
    value: value.optional(),
  }),
)

export const resultsAnswer = z.object({ results })

export const pageAnswer = z.object({
  keys: z.array(key),
  cursor: z.string().optional().describe('Present while more keys may follow.'),
})

export const problemAnswer = problemJson.schema.extend({
  results: results.optional().describe('When storage failed for some keys, the results of the others.'),
  errors: z
    .record(key, z.object({ code: z.string(), detail: z.string() }))
    .optional()
    .describe('By key. With the code outcome_unknown the change may have been made; with any other it was not.'),
})
