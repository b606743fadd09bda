import { z } from 'zod'
import { startModelServer } from '../support/model-server'
import { createWorld } from './world'

let model
afterEach(() => model.stop())

const page = (n) => `Page ${n} begins. ${'word '.repeat(9200)}Page ${n} ends.`
const read = { inputSchema: z.object({ n: z.number() }), readOnly: true, execute: ({ n }) => page(n) }
const resultsIn = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'tool' ? content : []))

/** The model reads 14 pages of 46 KB, so many in each step. Its window holds four bytes for each token. */
async function readAll({ window, atOnce = 1, refusal = { fault: 'overflow' } }) {
  let refused = 0
  model = await startModelServer((request) => {
    const input = Math.ceil(JSON.stringify(request.messages).length / 4)
    if (input > window) return (refused++, refusal)
    const done = resultsIn(request).length
    if (done === 14 || !request.tools) return { text: 'All read.', usage: { input } }
    const toolCalls = Array.from({ length: atOnce }, (_, n) => ({
      name: 'read',
      input: { n: done + n },
      id: `c${done + n}`,
    }))
    return { toolCalls, usage: { input } }
  })
  const world = createWorld({ tools: { read }, contextTokens: 128_000 }, { model })
  await world.say('Read all pages.')
  expect({ texts: world.texts(), refusals: model.refusals }).toEqual({ texts: ['All read.'], refusals: [] })
  const kept = (await world.executions()).map(({ input, result }) => result === page(input.n))
  expect(kept).toEqual(Array(14).fill(true))
  return { world, refused, results: resultsIn(model.requests.at(-1)) }
}

test('older results are shortened before the window is full, and stay whole in the ledger and the history', async () => {
  const { world, refused, results } = await readAll({ window: 128_000 })
  expect(refused).toBe(0)
  expect(results[0]).toMatch(/^Page 0 begins\. [^]{900,1000}\[shortened/)
  expect(results.slice(-8).map((text, n) => text === page(n + 6))).toEqual(Array(8).fill(true))
  expect(JSON.stringify(await world.history()).includes('Page 0 ends.')).toBe(true)
  model.script = ({ messages }) => (JSON.stringify(messages).length / 4 > 128_000 ? { fault: 'overflow' } : 'Welcome.')
  await world.say('Thanks.')
  expect(world.texts().at(-1)).toBe('Welcome.')
})

test.each([
  ['in the usual words', { fault: 'overflow' }],
  ['in its own words', { status: 400, error: { message: 'The input exceeds the maximum number of tokens.' } }],
])('a window that is smaller than the setting is found once, if the server refuses %s', async (_how, refusal) => {
  const { refused, results } = await readAll({ window: 32_000, refusal })
  expect({ refused, isNewestWhole: results.at(-1) === page(13) }).toEqual({ refused: 1, isNewestWhole: true })
})

test('the results of one step share the window', async () => {
  const { results } = await readAll({ window: 128_000, atOnce: 14 })
  expect(Math.min(...results.map(({ length }) => length))).toBeGreaterThan(20_000)
})
