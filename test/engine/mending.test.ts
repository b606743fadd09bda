import { z } from 'zod'
import { createModel } from '../../src/functions/clients/model/model'
import { echoScript, startModelServer } from '../support/model-server'
import { createWorld } from './world'

let model, backup
beforeEach(async () => void ([model, backup] = await Promise.all([startModelServer(), startModelServer()])))
afterEach(() => Promise.all([model.stop(), backup.stop()]))

const modelAt = ({ url }, modelName = 'm') => createModel({ modelBaseUrl: url, modelName, modelApi: 'responses' }, {})
const start = async (agent = {}) => createWorld({ model: await modelAt(model), ...agent })
const reasons = (request) => ({ ...echoScript(request), reasoning: 'Hm.' })
const sealedIn = ({ input }) => input.filter(({ type }) => type === 'reasoning').length
const imagesIn = ({ input }) =>
  [...JSON.stringify(input).matchAll(/base64,([\w+/=]+)/g)].map(([, data]) => Number(atob(data).slice(9)))
const range = (from, to) => Array.from({ length: to - from }, (_, n) => from + n)

function show(world, numbers) {
  const content = numbers.map((n) => ({
    type: 'file',
    filename: `${n}.png`,
    mediaType: 'image/png',
    data: `iVBORw0KGgoA${btoa(String(n))}`,
  }))
  return world.say('', { body: { text: '', messages: [{ role: 'user', content }] } })
}

/** Gives the one request that a further turn makes, on an instance that knows nothing of the earlier ones. */
async function nextRequest(world) {
  const asked = model.requests.length
  await world.say('further', { engine: world.instance() })
  expect([world.texts().at(-1), model.requests.length - asked]).toEqual(['Echo: further', 1])
  return model.requests.at(-1)
}

test('reasoning that the server can no longer unseal is left out once, and files and later reasoning stay', async () => {
  const world = await start()
  model.script = reasons
  await show(world, [1, 2])
  model.sealed.clear()
  await world.say('next')
  expect(world.texts().at(-1)).toBe('Echo: next')
  const request = await nextRequest(world)
  expect([sealedIn(request), imagesIn(request)]).toEqual([1, [1, 2]])
})

test('of more than 50 images the newest 50 are sent, with no call to find that out', async () => {
  const world = await start()
  for (let n = 0; n < 60; n += 10) await show(world, range(n, n + 10))
  expect(imagesIn(await nextRequest(world))).toEqual(range(10, 60))
  expect(model.requests).toHaveLength(7)
})

test.each([
  ['more than 7 images', (images) => images.length > 7, range(5, 12)],
  ['one image', (images) => images.includes(6), [...range(0, 6), ...range(7, 12)]],
])('a server that comes to refuse %s loses only those, and only once', async (_name, refuses, kept) => {
  const world = await start()
  model.script = reasons
  for (let n = 0; n < 12; n += 4) await show(world, range(n, n + 4))
  model.script = (request) => (refuses(imagesIn(request)) ? { status: 400 } : reasons(request))
  await world.say('next')
  expect(world.texts().at(-1)).toBe('Echo: next')
  const request = await nextRequest(world)
  expect([sealedIn(request), imagesIn(request)]).toEqual([4, kept])
  expect(JSON.stringify(await world.history()).match(/image\/png/g)).toHaveLength(12)
})

test.each([
  ['a 400 that does not come again', [{ status: 400 }]],
  ['an outage during the search', [{ status: 400 }, { status: 429, retryAfterSeconds: 20 }]],
])('%s leaves nothing out', async (_name, answers) => {
  const world = await start()
  model.script = reasons
  await show(world, [1])
  model.next(...answers)
  await world.say('next')
  await world.pass(30_000)
  const request = await nextRequest(world)
  expect([sealedIn(request), imagesIn(request)]).toEqual([2, [1]])
})

test.each([
  ['has another name', 'other'],
  ['is the same model in another region', 'm'],
])("a fallback that %s never gets the model's sealed reasoning, nor the model its", async (_name, name) => {
  const world = await start({ fallbackModels: [await modelAt(backup, name)] })
  backup.script = reasons
  for (const isDown of [false, true, false, true]) {
    model.script = (request) => (isDown ? { status: 503, retryAfterSeconds: 30 } : reasons(request))
    await world.say('hi')
    world.skip(60_000)
  }
  expect([world.texts(), model.refusals, backup.refusals]).toEqual([Array(4).fill('Echo: hi'), [], []])
  expect([model.requests.map(sealedIn), backup.requests.map(sealedIn)]).toEqual([
    [0, 1, 1, 2],
    [0, 1],
  ])
  const steps = (await world.events()).filter(({ type }) => type === 'step')
  expect(steps.map((step) => step.model)).toEqual([undefined, name, undefined, name])
})

test.each([{ fault: 'overflow' }, { status: 401 }])(
  'a fallback that answers %j changes no history, and the turn waits for its own model',
  async (answer) => {
    const world = await start({ fallbackModels: [await modelAt(backup)] })
    await world.say('word '.repeat(2000))
    model.next({ status: 503, retryAfterSeconds: 30 })
    backup.script = () => answer
    await world.say('next')
    world.skip(31_000)
    await world.pass(60_000)
    expect(world.texts().slice(1)).toEqual([expect.stringContaining('delayed'), 'Echo: next'])
    expect([backup.requests.length, (await world.history()).length]).toEqual([1, 4])
  },
)

test.each([0, 400])('a 200 with Retry-After, whose stream has an error %i ms later, is waited out', async (afterMs) => {
  const world = await start()
  model.next({ retryAfterSeconds: 25, streamError: { code: 'too_many_requests', afterMs } })
  await world.say('hi')
  await world.pass(24_000)
  expect(model.requests).toHaveLength(1)
  await world.pass(4000)
  expect(world.texts()).toEqual([expect.stringContaining('delayed'), 'Echo: hi'])
})

test.each([0, 400])('a 200 whose stream is filtered %i ms later is no outage', async (afterMs) => {
  const world = await start()
  model.next({ streamError: { code: 'content_policy_violation', afterMs } })
  await world.say('hi')
  expect([world.texts(), model.requests.length]).toEqual([[expect.stringContaining('content filter')], 1])
})

describe("a file of the turn's own that the model refuses", () => {
  const toldOf = (world) =>
    [
      ...world
        .texts()
        .join()
        .matchAll(/I could not read `(\d)\.png`/g),
    ].map(([, n]) => Number(n))
  const refusing = (refuses, refusal, answer = () => 'Seen.') =>
    (model.script = (request) => (imagesIn(request).some(refuses) ? refusal : answer(request)))

  test.each([{ status: 400 }, { status: 413 }, { fault: 'overflow' }])(
    'is named to the model and to the person, and the others stay: %j',
    async (refusal) => {
      const world = await start()
      refusing((n) => n === 2, refusal)
      await show(world, [1, 2, 3])
      expect([world.texts()[0], toldOf(world), imagesIn(model.requests.at(-1))]).toEqual(['Seen.', [2], [1, 3]])
      expect(model.requests.at(-1).userText).toMatch(/"2.png" \(image\/png\) is not shown: .* refuses it/)
      await world.say('And now?')
      expect([world.texts().at(-1), toldOf(world)]).toEqual(['Seen.', [2]])
    },
  )

  test('is found once for all of the steps', async () => {
    const world = await start({ tools: { look: { inputSchema: z.object({}), execute: () => 'ok' } } })
    refusing(Boolean, { status: 400 }, ({ last }) =>
      last.role === 'tool' ? 'Seen.' : { toolCalls: [{ name: 'look' }] },
    )
    await show(world, [1])
    expect([world.texts()[0], toldOf(world), model.requests.map(imagesIn)]).toEqual(['Seen.', [1], [[1], [], []]])
  })

  test('fails no turn of a model that takes no images at all', async () => {
    const world = await start()
    refusing(Boolean, { status: 400 })
    await show(world, [1, 2])
    await show(world, [3])
    expect([world.texts().filter((text) => text === 'Seen.').length, toldOf(world)]).toEqual([2, [1, 2, 3]])
  })

  const data = `iVBORw0KGgoA${btoa('1')}`
  test.each([
    { type: 'image-data', data },
    { type: 'file', filename: '1.png', data: { type: 'data', data } },
  ])(
    "may be in a tool's result that is a small part of the turn, and then only the model is told: $type",
    async (file) => {
      const toModelOutput = () => ({ type: 'content', value: [{ ...file, mediaType: 'image/png' }] })
      const world = await start({ tools: { look: { inputSchema: z.object({}), execute: () => 'ok', toModelOutput } } })
      model.next({ toolCalls: [{ name: 'look' }] })
      refusing(Boolean, { status: 400 })
      await world.say('word '.repeat(20_000))
      expect(world.texts()).toEqual(['Seen.'])
      expect(JSON.stringify(model.requests.at(-1).input).includes('refuses it')).toBe(true)
    },
  )

  test('is not blamed for a refusal that has another cause', async () => {
    const world = await start()
    model.script = () => ({ status: 400 })
    await show(world, [1, 2])
    expect(world.texts()).toEqual([expect.stringMatching(/^Something went wrong/)])
  })
})
