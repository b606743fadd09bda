import { createOpenAI } from '@ai-sdk/openai'
import { z } from 'zod'
import { startModelServer } from '../support/model-server'
import { startAnthropic, startGoogle } from '../support/signing-models'
import { createWorld, watched } from './world'

let server
afterEach(() => server.stop())

const tools = { book: { inputSchema: z.object({ id: z.number().optional() }), execute: () => 'ok' } }
const worldWith = (agent = {}) => createWorld({ model: server.model, tools, ...agent })

const thinking = (words) => ({ type: 'thinking', thinking: words, signature: `signed:${words.length}` })
const text = (words) => ({ type: 'text', text: words })
const toolUse = { type: 'tool_use', id: 'toolu_1', name: 'book', input: {} }
const functionCall = { functionCall: { name: 'book', args: {} }, thoughtSignature: 'Y2FsbA==' }

const HOOKS = {
  'no hook': {},
  'a hook that keeps the words': { beforeReply: () => undefined },
  'a hook that changes them': { beforeReply: ({ text }) => text.replaceAll('4111', '****') },
  'a hook that withholds those before a call': { beforeReply: ({ final }) => (final ? undefined : []) },
  'the other hooks': { beforeTurn: () => ({ context: 'Ann is in Oslo.' }), afterTurn: () => undefined },
}

describe.each(Object.entries(HOOKS))(
  'signed reasoning goes back unchanged and in its place, with %s',
  (_name, hooks) => {
    async function booksWithoutRefusal() {
      const world = worldWith(hooks)
      await world.say('book')
      await world.say('thanks')
      expect({ refusals: server.refusals, requests: server.requests.length }).toEqual({ refusals: [], requests: 3 })
      expect(world.texts()).toEqual([expect.stringMatching(/Booked\.$/), 'Welcome.'])
    }

    test.each([
      ['before a call', [thinking(' Card 4111.\n'), text('Using 4111.'), toolUse]],
      ['around blank text', [thinking('One.'), text('\n\n'), thinking('And two.'), toolUse]],
      ['around words', [thinking('One.'), text('Card 4111.'), thinking(''), text('Booking.'), text(' '), toolUse]],
      ['that is redacted', [{ type: 'redacted_thinking', data: 'c2VhbGVk' }, toolUse]],
    ])("Anthropic's thinking %s", async (_how, first) => {
      server = await startAnthropic([first, [thinking('Done.'), text('Booked.')], [text('Welcome.')]])
      await booksWithoutRefusal()
    })

    test.each([
      ['on a call', [{ text: 'A summary.', thought: true }, functionCall]],
      ['on a thought', [{ text: 'Card 4111.', thought: true, thoughtSignature: 'dGhvdWdodA==' }, functionCall]],
      ['on words', [{ text: 'Using 4111.', thoughtSignature: 'd29yZHM=' }, functionCall]],
      ['on empty text', [functionCall, { text: '', thoughtSignature: 'ZW1wdHk=' }]],
    ])("Google's signature %s", async (_how, first) => {
      server = await startGoogle([first, [{ text: 'Booked.' }], [{ text: 'Welcome.' }]])
      await booksWithoutRefusal()
    })
  },
)

test.each([
  ['keeps', 'a hook that keeps the words', true],
  ['loses', 'a hook that changes them', false],
])('the history %s signed thinking with %s', async (_verb, hook, isKept) => {
  server = await startAnthropic([
    [thinking('Card 4111.'), text('Using 4111.'), toolUse],
    [thinking('It was 4111.'), text('Booked.')],
  ])
  const world = worldWith(HOOKS[hook])
  await world.say('book')
  const history = JSON.stringify(await world.history())
  expect([history.includes('Card 4111.'), history.includes('It was 4111.'), history.includes('4111')]).toEqual([
    isKept,
    isKept,
    isKept,
  ])
})

test("a large number that Google's provider has already rounded is refused too", async () => {
  server = await startGoogle([
    ['{"functionCall":{"name":"book","args":{"id":1830000000000000123}},"thoughtSignature":"YQ=="}'],
    [{ text: 'Sorry.' }],
  ])
  const world = worldWith()
  await world.say('book')
  expect(await world.executions()).toEqual([])
  expect(JSON.stringify(server.requests[1].contents.at(-1))).toMatch(/\\"id\\" is too large/)
})

describe('commentary', () => {
  beforeEach(async () => {
    const responses = await startModelServer()
    server = { ...responses, model: createOpenAI({ baseURL: responses.url, apiKey: 'test' }).responses('gpt-5.4') }
  })
  const settings = { providerOptions: { openai: { store: false } } }

  test.each([
    [[{ commentary: 'Booked.', text: 'Booked.' }]],
    [[{ commentary: 'Booked.', toolCalls: [{ name: 'book' }] }, { text: 'Booked.' }]],
    [[{ commentary: 'Booked.' }]],
  ])('is neither streamed nor glued to the answer, and goes back as what it was: %j', async (answers) => {
    const world = worldWith({ settings })
    server.next(...answers)
    const views = []
    await watched(world.engine, world.submission('book'), (view) => views.push(JSON.stringify(view)))
    expect(views.at(-1)).toContain('"Booked."')
    expect(views.join()).not.toMatch(/Booked\.(\\n)*Booked/)
    await world.say('thanks')
    expect(server.requests.at(-1).input.filter(({ phase }) => phase === 'commentary')).toHaveLength(1)
  })

  test('that beforeReply has not seen is not stored', async () => {
    const world = worldWith({ settings, beforeReply: () => undefined })
    server.next({ commentary: 'Using card 4111.', text: 'Booked.' })
    await world.say('book')
    expect(world.texts()).toEqual(['Booked.'])
    expect(JSON.stringify(await world.history())).not.toContain('4111')
  })
})
