import fc from 'fast-check'
import { z } from 'zod'
import { parseExact } from '../src/exact-json'
import { createWorld } from './engine/world'
import { startModelServer } from './support/model-server'

test.each([
  '9007199254740993',
  '-1830000000000000123',
  '9007199254740993.0',
  '1.830000000000000123e18',
  '1e400',
  '1'.repeat(40),
])('%s keeps its digits, and is named', async (digits) => {
  expect(await parseExact(`{"a":"\\\\","__proto__":[1,\n ${digits}]}`)).toEqual({
    value: JSON.parse(`{"a":"\\\\","__proto__":[1,"${digits}"]}`),
    large: { path: '__proto__.1', digits },
  })
})

test.each(['1e30', '1000000000000000000', '0.30000000000000004441', '1.5e-9', '"a\\": 1830000000000000123"'])(
  '%s is read as ever',
  async (json) => {
    expect(await parseExact(`[1e3, ${json}]`)).toEqual({ value: [1000, JSON.parse(json)] })
  },
)

test('what JavaScript wrote comes back as it was, and no integer comes back as another', async () => {
  const property = fc.asyncProperty(fc.jsonValue(), fc.bigInt(-(10n ** 20n), 10n ** 20n), async (other, id) => {
    const { value } = await parseExact(`[${JSON.stringify(other)},${id}]`)
    expect([JSON.stringify(value[0]), String(value[1])]).toEqual([JSON.stringify(other), String(id)])
  })
  await fc.assert(property, { seed: 31, numRuns: 300 })
})

test('quoting does not make JSON of what is none', async () => {
  await expect(parseExact('{"a":1,1830000000000000123:1}')).rejects.toThrow(/JSON/)
})

describe("a model's large number", () => {
  let model
  beforeEach(async () => void (model = await startModelServer()))
  afterEach(() => model.stop())

  test('refuses its own call by name, stays exact in the history, and can be sent as a string', async () => {
    const ids = []
    const remove = {
      inputSchema: z.object({ id: z.union([z.number(), z.string()]) }),
      execute: ({ id }) => ids.push(id),
    }
    const world = createWorld({ tools: { remove } }, { model })
    const calls = (...inputs) => ({ toolCalls: inputs.map((id) => ({ name: 'remove', input: `{"id": ${id}}` })) })
    model.next(calls('7', '1830000000000000123'), calls('"1830000000000000123"'))
    await world.say('remove both')
    expect(ids).toEqual([7, '1830000000000000123'])
    expect(model.requests[1].last.text).toMatch(/"id" is too large/)
    expect(JSON.stringify(model.requests[1].messages)).toMatch(/1830000000000000123/)
    expect(JSON.stringify(model.requests)).not.toMatch(/1830000000000000000/)
  })

  test('is not taken as an output', async () => {
    const world = createWorld({ output: z.object({ id: z.union([z.number(), z.string()]) }) }, { model })
    model.next('{"id": 1830000000000000123}', '{"id": "1830000000000000123"}')
    await world.say('which?')
    expect(model.requests[1].last.text).toMatch(/"id" is too large/)
    expect(world.texts()).toEqual(['{"id":"1830000000000000123"}'])
  })
})
