import { createWorld } from './world'

class NoStock extends Error {
  constructor(readonly sku: string) {
    super('Out of stock.')
  }
}
const types = {
  NoStock: { is: (value) => value instanceof NoStock, encode: ({ sku }) => sku, decode: (sku) => new NoStock(sku) },
}

/** What the handler got of the step in its first run, and in the replay that the hand-over causes. */
async function seenInBothRuns(effect) {
  const seen = []
  const execute = jest.fn(effect)
  const world = createWorld({
    types,
    async onMessage(turn) {
      const step = turn.step('act', execute, { timeoutSeconds: 2 })
      seen.push(await step.then((value) => ({ value })).catch((thrown) => ({ thrown })))
      await turn.step('too slow for a request', () => undefined)
    },
  })
  await world.say('go', { runForMs: 8000 })
  await world.pass()
  expect([execute.mock.calls.length, seen.length]).toEqual([1, 2])
  return seen
}

function circular(fields) {
  const value = { ...fields, socket: new (class Socket {})() }
  return Object.assign(value, { self: value })
}

test('an error keeps its name, message, code and plain fields, and loses what is not plain', async () => {
  const fields = { name: 'ShopError', code: 'no_stock', at: new Date(5), response: circular({ status: 409 }) }
  for (const { thrown } of await seenInBothRuns(() => Promise.reject(Object.assign(new Error('None.'), fields)))) {
    expect(thrown).toBeInstanceOf(Error)
    expect({ ...thrown, message: thrown.message }).toEqual({ ...fields, message: 'None.', response: { status: 409 } })
  }
})

test.each([
  ['an error whose class is in "types"', new NoStock('A'), NoStock],
  ['a TypeError', new TypeError('No.'), TypeError],
])('%s keeps its class', async (_name, error, Class) => {
  for (const { thrown } of await seenInBothRuns(() => Promise.reject(error))) {
    expect(thrown).toBeInstanceOf(Class)
    expect([thrown.message, thrown.sku]).toEqual([error.message, error['sku']])
  }
})

test.each(['a text', { status: 402 }, null, undefined])('%p is thrown as it is', async (thrown) => {
  expect(await seenInBothRuns(() => Promise.reject(thrown))).toEqual([{ thrown }, { thrown }])
})

test.each([
  ['contains itself', () => circular({ status: 201, data: { id: 7 } }), { status: 201, data: { id: 7 } }],
  ['is too large', () => 'x'.repeat(17 * 2 ** 20), undefined],
  [
    'throws when it is read',
    () => Object.defineProperty({}, 'id', { enumerable: true, get: () => JSON.parse('') }),
    undefined,
  ],
])('a step whose result %s has not failed', async (_name, effect, value) => {
  expect(await seenInBothRuns(effect)).toStrictEqual([{ value }, { value }])
})
