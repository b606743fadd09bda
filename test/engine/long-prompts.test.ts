import { echoScript, startModelServer, tokensOf } from '../support/model-server'
import { createWorld, idOf } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => model.stop())

const isSummary = ({ messages }) => String(messages[0].content).startsWith('Summarise')
const usual = (request) => (isSummary(request) ? 'THE GIST' : echoScript(request))
const sizeOf = ({ messages }) => JSON.stringify(messages).length
const throttled = { status: 429, retryAfterSeconds: 0 }
const answers = (world) => world.texts().filter((text) => !text.includes('delayed'))
const compactions = async (world) => (await world.events()).filter(({ type }) => type === 'compaction').length

/** A thread with that many messages of that many characters. */
async function threadOf(count, length, agent = {}) {
  const world = createWorld({ instructions: 'Help.', ...agent }, { model })
  await world.say('hi')
  const message = (_, n) => ({ role: n % 2 ? 'assistant' : 'user', content: `#${n}# `.padEnd(length, 'word ') })
  await world.stores.messages.replaceHistory(idOf(), Array.from({ length: count }, message))
  model.requests.length = 0
  model.script = usual
  return world
}

const oddWords = { status: 400, error: { message: 'Input token count 9120 is above the 8192 allowed for this model.' } }

test.each([
  ['400 in words of its own', 31, (request) => sizeOf(request) > 30_000, oddWords],
  ['400 at a twentieth of the prompt', 300, (request) => sizeOf(request) > 15_000, oddWords],
  ['429', 210, (request) => tokensOf(request) > 50_000, throttled],
  [
    '429 with a wait of a day',
    210,
    (request) => tokensOf(request) > 50_000,
    { status: 429, retryAfterSeconds: 86_400 },
  ],
  ['429, also to the first piece of the summary', 440, (request) => tokensOf(request) > 50_000, throttled],
  ['500', 31, (request) => sizeOf(request) > 30_000, { status: 500, retryAfterSeconds: 0 }],
  ['an empty stream', 31, (request) => sizeOf(request) > 30_000, {}],
])('a history that is too long, by %s, is compacted and answered', async (_name, count, isTooLong, refusal) => {
  const world = await threadOf(count + (count % 2), 1000)
  model.script = (request) => (isTooLong(request) ? refusal : usual(request))
  await world.say('one')
  // A 429 or a 500 counts as an outage for the first minute.
  await world.pass(90_000)
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain('THE GIST')
  const asked = model.requests.length
  await world.say('two')
  expect(answers(world).slice(1)).toEqual(['Echo: one', 'Echo: two'])
  expect([await compactions(world), model.requests.length - asked]).toEqual([1, 1])
})

test('throttling never replaces the history, however many requests it lasts', async () => {
  const world = await threadOf(40, 1000)
  for (let refused = 1; refused <= 12; refused++) {
    let left = refused
    model.script = (request) => (left-- > 0 ? throttled : usual(request))
    await world.say(`turn ${refused}`)
    await world.pass(20 * 60_000)
    expect(world.texts().at(-1)).toBe(`Echo: turn ${refused}`)
    expect(JSON.stringify(model.requests.at(-1).messages)).toContain('#0#')
  }
  expect([await compactions(world), model.requests.filter(isSummary)]).toEqual([0, []])
})

test('a quota with room for a short prompt only is waited out, and the answer has the whole history', async () => {
  const world = await threadOf(40, 1000)
  let room = 8000
  model.script = (request) => (tokensOf(request) > room ? throttled : ((room -= tokensOf(request)), usual(request)))
  await world.say('one')
  await world.pass(5 * 60_000)
  expect(answers(world)).toEqual(['Echo: hi'])
  const spent = 8000 - room
  model.script = usual
  await world.pass(2 * 60_000)
  expect([world.texts().at(-1), await compactions(world)]).toEqual(['Echo: one', 0])
  expect(model.requests.at(-1).messages).toHaveLength(42)
  expect((await world.events()).at(-1).usage.inputTokens).toBeGreaterThanOrEqual(
    spent + tokensOf(model.requests.at(-1)),
  )
})

test('a history that is refused for what it holds loses that one message, which is found once', async () => {
  const world = await threadOf(40, 1000)
  model.script = (request) => (JSON.stringify(request.messages).includes('#3#') ? { status: 400 } : usual(request))
  await world.say('one')
  const asked = model.requests.length
  await world.say('two')
  expect([world.texts().slice(1), await compactions(world)]).toEqual([['Echo: one', 'Echo: two'], 0])
  expect(model.requests).toHaveLength(asked + 1)
  expect(JSON.stringify(model.requests.at(-1).messages).match(/#\d+#/g)).toHaveLength(39)
})

test.each([
  ['content_policy_violation', 400, 'model_filtered'],
  ['content_policy_violation', 500, 'model_filtered'],
  ['a_code_of_its_own', 400, 'model_refused'],
])('%s with status %i, for a message and its history together, costs no history', async (code, status, failure) => {
  const world = await threadOf(40, 1000)
  const isStopped = ({ messages, userText }) => userText === 'bad' && JSON.stringify(messages).includes('#3#')
  model.script = (request) => (isStopped(request) ? { status, error: { code } } : usual(request))
  await world.say('bad')
  expect((await world.events()).findLast(({ type }) => type === 'error').code).toBe(failure)
  await world.say('next')
  expect(model.requests.at(-1).messages).toHaveLength(42)
})

test.each([
  ['history that is near the window', { contextTokens: 12_000 }, []],
  ['an overflow', {}, [{ fault: 'overflow' }]],
])('an outage while %s is summarised holds the turn', async (_name, agent, first) => {
  const world = await threadOf(40, 1000, agent)
  model.next(...first)
  model.script = () => ({ status: 503, retryAfterSeconds: 20 })
  await world.say('one')
  expect([model.requests.length - first.length, await compactions(world)]).toEqual([1, 0])
  model.script = usual
  await world.pass(60_000)
  expect(answers(world)).toEqual(['Echo: hi', 'Echo: one'])
})

test('a message that is refused by itself costs no history', async () => {
  const world = await threadOf(40, 1000)
  model.script = (request) => (request.userText === 'bad' ? { status: 400 } : usual(request))
  await world.say('bad')
  expect([world.texts().at(-1), await compactions(world)]).toEqual([expect.stringContaining('Reference'), 0])
})

test('no request has more than 2,048 messages', async () => {
  const world = await threadOf(2042, 8)
  for (const text of ['one', 'two']) await world.say(text)
  expect([model.requests.at(-1).prompt.length, await compactions(world)]).toEqual([2047, 0])
  await world.say('three')
  expect([world.texts().at(-1), await compactions(world), model.refusals]).toEqual(['Echo: three', 1, []])
})

test.each([
  ['more than was estimated brings compaction forward', 40, 7000, 1],
  ['less than was estimated puts it off', 62, 4500, 0],
  ['nothing leaves it to the estimate', 62, 0, 1],
])('a model that counts %s', async (_name, count, input, expected) => {
  const world = await threadOf(count, 330, { contextTokens: 8000 })
  model.next({ text: 'ok', usage: { input } })
  await world.say('one')
  expect(await compactions(world)).toBe(0)
  await world.say('word '.repeat(80))
  await world.say('three')
  expect(await compactions(world)).toBe(expected)
})

test('an empty summary replaces nothing', async () => {
  const world = await threadOf(70, 330, { contextTokens: 8000 })
  model.script = (request) => (isSummary(request) ? { reasoning: 'Hm.' } : usual(request))
  await world.say('one')
  expect(model.requests.some(isSummary)).toBe(true)
  expect([world.texts().at(-1), (await world.history()).length]).toEqual(['Echo: one', 72])
})

test.each(['image/png', 'application/pdf'])('a file of 350 KB, %s, compacts nothing', async (mediaType) => {
  const world = await threadOf(6, 20)
  const signature = mediaType === 'image/png' ? 'iVBORw0KGgoA' : btoa('%PDF-1.7\n')
  const file = { type: 'file', mediaType, data: signature + Buffer.alloc(350_000, 7).toString('base64') }
  await world.say('', { body: { text: '', messages: [{ role: 'user', content: [file] }] } })
  await world.say('next')
  expect(sizeOf(model.requests.at(-1))).toBeGreaterThan(350_000)
  expect([world.texts().at(-1), await compactions(world)]).toEqual(['Echo: next', 0])
})
