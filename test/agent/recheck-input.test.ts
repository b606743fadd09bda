import { z } from 'zod'
import { recheckInput } from '../../src/agent/tools/recheck-input'

const dollars = z.number().transform((n) => n * 100)
const line = z.object({ sku: z.string() })

// Release 1 stored what the schema had made of the arguments, and not the arguments.
describe("an open approval of release 1's", () => {
  const recheck = (inputSchema, input) => recheckInput({ inputSchema, execute() {} }, { input })

  test.each([
    ['is not transformed a second time', z.object({ dollars }), { dollars: 8000 }],
    ['may have a type that the input has not', z.object({ n: z.string().transform(Number) }), { n: 1 }],
    ['may lack an optional field', z.object({ dollars, note: z.string().optional() }), { dollars: 1 }],
    ['may have any key of a record', z.object({ tags: z.record(z.string(), z.string()) }), { tags: { a: 'b' } }],
    ['may have more than a loose object names', z.looseObject({ dollars }), { dollars: 1, more: 2 }],
    ['may fit one of a union', z.object({ to: z.union([z.object({ iban: z.string() }), line]) }), { to: { sku: 'a' } }],
  ])('%s', async (_name, schema, input) => expect(await recheck(schema, input)).toEqual({ value: input }))

  test.each([
    [z.object({ cents: z.number() }), { dollars: 80 }, 'it no longer takes "dollars"'],
    [z.object({ dollars, to: z.string() }), { dollars: 80 }, 'it now needs "to"'],
    [z.object({ dollars, fee: z.number().default(5) }), { dollars: 80 }, 'it now needs "fee"'],
    [z.object({ lines: z.array(line) }), { lines: [{ id: 'a' }] }, 'it no longer takes "lines.0.id"'],
    [z.object({ line: line.nullable() }), { line: { id: 'a' } }, 'it no longer takes "line.id"'],
    [z.object({ line: z.string() }), { constructor: 1 }, 'it no longer takes "constructor"'],
  ])('is refused by the names of its fields: %#', async (schema, input, error) =>
    expect(await recheck(schema, input)).toEqual({ error }),
  )
})
