import { readFileSync } from 'node:fs'
import { brotliDecompressSync } from 'node:zlib'
import { z } from 'zod'
import { defineAgent, mcp, tool } from '../../src'
import { replayTurn, scriptedModel, testAgent } from '../../src/testing'
import { exportOfTurn, recordedTurn, whyNotReplayable } from '../../src/testing/replay/recorded-turn'
import { recordingPath } from '../releases/recording'

let ran: string[]
beforeEach(() => (ran = []))

const shop = (more = {}, refund = {}) =>
  defineAgent({
    instructions: 'Refund fairly.',
    tools: {
      look: tool({
        inputSchema: z.object({ order: z.string() }),
        readOnly: true,
        execute: () => (ran.push('look'), { cents: 48 }),
      }),
      refund: tool({
        inputSchema: z.object({ order: z.string().trim().toUpperCase(), cents: z.number() }),
        execute: () => (ran.push('refund'), 'R-1'),
        ...refund,
      }),
    },
    afterTurn: () => void ran.push('afterTurn'),
    ...more,
  })
const look = { tool: 'look', input: { order: 'A' } }
const pay = (cents, order = 'A') => ({ tool: 'refund', input: { order, cents } })

async function recorded(agent, script, talk) {
  const model = scriptedModel(script)
  const chat = testAgent(agent, { model })
  await talk(chat)
  ran = []
  return { exported: await chat.export(), prompts: model.prompts }
}
const refunded = () =>
  recorded(shop({ version: 'v1' }), ['Hi.', look, pay(48), 'Paid.', 'Bye.'], async (chat) => {
    for (const text of ['hello', 'refund A', 'thanks']) await chat.say(text)
  })
async function replay(agent, exported, turn, script) {
  const model = scriptedModel(script)
  return { ...(await replayTurn(agent, exported, { turn, model })), prompts: model.prompts }
}
/** A scripted model numbers its calls from its own first prompt. */
const seen = (prompts) => prompts.map(({ messages }) => JSON.stringify(messages).replace(/call_\d+/g, 'call'))

describe('a turn records where its answer came from', () => {
  test('with its instructions and tools kept once, and not what was added for one person', async () => {
    const beforeTurn = () => ({ instructions: 'Kim is ill.', sources: [{ title: 'Policy', text: 'Long text' }] })
    const agent = shop({ version: ' v1 ', beforeTurn, commands: { '/hi': (turn) => turn.reply('Hi') } })
    const { exported } = await recorded(agent, ['One', 'Two'], async (chat) => {
      for (const text of ['a', 'b', '/hi']) await chat.say(text)
    })
    const [setup] = Object.keys(exported.setups)
    const ofModel = {
      version: 'v1',
      model: 'scripted',
      setup,
      addedInstructions: expect.any(String),
      sources: ['Policy'],
    }
    expect(exported.turns.map(({ provenance }) => provenance)).toEqual([ofModel, ofModel, { version: 'v1' }])
    expect(exported.setups[setup]).toMatchObject({
      instructions: 'Refund fairly.',
      tools: [{ name: 'look', readOnly: true, inputSchema: { required: ['order'] } }, { name: 'refund' }],
    })
    expect(JSON.stringify(exported)).not.toContain('Kim is ill')
  })
})

describe('replayTurn', () => {
  test('gives the model the prompts that it had, and runs nothing', async () => {
    const { exported, prompts } = await refunded()
    const again = await replay(shop({ version: 'v2' }), exported, 2, [look, pay(48, ' a '), 'Done.'])
    expect(again).toMatchObject({
      changed: false,
      before: { text: 'Paid.', version: 'v1' },
      after: { text: 'Done.', version: 'v2' },
    })
    expect(again.after.calls).toEqual(again.before.calls)
    expect(seen(again.prompts).map((one) => one.replace('" a "', '"A"'))).toEqual(seen(prompts.slice(1, 4)))
    expect(ran).toEqual([])
  })

  test.each([
    ['another amount', [look, pay(480)], true, ['look', 'refund!']],
    ['no payment', ['No.'], true, []],
    ['a second payment', [pay(48), pay(48)], true, ['refund', 'refund!']],
    ['a read that is left out', [pay(48), 'Paid.'], false, ['refund']],
    ['a read that is repeated', [look, look, pay(48), 'Paid.'], false, ['look', 'look', 'refund']],
    ['a new read after the payment', [pay(48), { tool: 'look', input: { order: 'B' } }], false, ['refund', 'look!']],
    ['arguments that are corrected', [pay('48'), { tool: 'none' }, pay(48), 'Paid.'], false, ['refund']],
  ])('reports %s', async (_name, script, changed, calls) => {
    const { after, ...again } = await replay(shop(), (await refunded()).exported, 2, script)
    expect(again.changed).toBe(changed)
    expect(after.calls.map(({ toolName, isNew }) => toolName + (isNew ? '!' : ''))).toEqual(calls)
    expect([after.error, again.prompts.length, ran]).toEqual([undefined, script.length, []])
  })

  test('replays a request for approval, and the turn that reports it, as the model saw them', async () => {
    const kinds = []
    const agent = shop({ beforeTurn: ({ kind }) => void kinds.push(kind) }, { needsApproval: true })
    const { exported, prompts } = await recorded(agent, [pay(48), 'Asked.', 'Paid.'], async (chat) => {
      await chat.say('refund A')
      await chat.approve()
    })
    kinds.length = 0
    const first = await replay(agent, exported, 1, [pay(48), 'Asked.'])
    const second = await replay(agent, exported, 2, ['Paid.'])
    expect(seen([...first.prompts, ...second.prompts])).toEqual(seen(prompts))
    expect([first.changed, second.changed, kinds, ran]).toEqual([false, false, ['message', 'execution'], []])
  })

  test('rebuilds the history on both sides of a summary, also from the fixture of a test', async () => {
    const agent = defineAgent({ contextTokens: 1000 })
    const script = ({ instructions }) => (instructions.startsWith('Summarise') ? 'In short.' : 'Yes.')
    const { exported, prompts } = await recorded(agent, script, async (chat) => {
      for (let turn = 1; turn <= 12; turn++) await chat.say(`${turn} ${'word '.repeat(100)}`)
    })
    expect(exported.earlierHistories.length).toBeGreaterThan(0)
    const asked = seen(prompts.filter(({ instructions }) => !instructions))
    for (let turn = 1; turn <= 12; turn++) {
      for (const source of [exported, exportOfTurn(recordedTurn(exported, turn))])
        expect(seen((await replay(agent, source, turn, script)).prompts)).toEqual([asked[turn - 1]])
    }
  })

  test('rebuilds state, files and what a card sent, and gives hooks a storage of their own', async () => {
    class Money {
      constructor(readonly cents: number) {}
    }
    const heard = []
    const agent = defineAgent({
      attachments: true,
      types: {
        Money: {
          is: (one) => one instanceof Money,
          encode: (one: Money) => one.cents,
          decode: (cents) => new Money(cents),
        },
      },
      commands: {
        '/set': (turn) => void (turn.state = { at: new Map([[1n, new Date(5)]]), sum: new Money(Number(turn.args)) }),
      },
      async beforeTurn({ state, value, attachments, storage }) {
        const file = attachments[0] && Buffer.from(await attachments[0].bytes()).toString()
        heard.push({ state, value, file, keys: (await storage.list('')).keys })
        await storage.write({ seen: {} })
      },
      beforeReply: ({ text }) => text.toUpperCase(),
    })
    const { exported, prompts } = await recorded(agent, ['a', 'b'], async (chat) => {
      await chat.say('/set 1')
      const bytes = async () => Buffer.from('recipe'.repeat(1000))
      await chat.say('read', { value: { n: 1 }, attachments: [{ name: 'a.txt', contentType: 'text/plain', bytes }] })
      await chat.say('/set 2')
      await chat.say('again')
    })
    const [first, second] = heard.splice(0)
    const replays = [await replay(agent, exported, 2, ['x']), await replay(agent, exported, 4, ['y'])]
    expect(heard).toStrictEqual([first, { ...second, keys: [] }])
    expect(seen(replays.flatMap((one) => one.prompts))).toEqual(seen(prompts))
    expect(replays.map(({ after }) => after.text)).toEqual(['X', 'Y'])
  })

  test('a message that beforeTurn answered now reaches the model', async () => {
    const { exported } = await recorded(shop({ beforeTurn: () => ({ reply: 'No.' }) }), [], (chat) => chat.say('pay'))
    const again = await replay(shop(), exported, 1, [pay(1)])
    expect(again).toMatchObject({ changed: true, before: { text: 'No.' }, prompts: [{ text: 'pay' }] })
  })

  test("a handler's steps get their recorded results, and a new one does not run", async () => {
    const handling = (name) =>
      defineAgent({ onMessage: async (turn) => turn.reply(`${await turn.step(name, () => ran.push(name))}`) })
    const { exported } = await recorded(handling('pay'), [], (chat) => chat.say('go'))
    expect(await replay(handling('pay'), exported, 1, [])).toMatchObject({ changed: false, after: { text: '1' } })
    expect(await replay(handling('wire'), exported, 1, [])).toMatchObject({ changed: true })
    expect(ran).toEqual([])
  })

  test("offers a toolset as it was recorded, and no provider's tool, and replays a sub-agent by itself", async () => {
    const tools = new Map([['get', { inputSchema: z.object({}), execute: () => 'got' }]])
    const list = async () => (ran.push('list'), { tools, mended: [], leftOut: [] })
    const orders = { ...mcp({ url: 'http://127.0.0.1:1' }), list }
    const agent = shop({ toolsets: { orders }, agents: { helper: { ...shop(), description: 'Helps' } } })
    const calls = [{ tool: 'orders_get' }, { tool: 'helper', input: { task: 'pay' } }]
    const { exported } = await recorded(agent, [...calls, pay(48), 'Paid.', 'Done.'], (chat) => chat.say('go'))
    const search = { type: 'provider', id: 'x.search', args: {} } as const
    const again = await replay({ ...agent, tools: { search } }, exported, 1, [...calls, 'Done.'])
    expect(again).toMatchObject({ changed: false, notes: [expect.stringContaining('"search"')] })
    expect(again.prompts[0].tools).toEqual(['orders_get', 'helper'])
    expect(await replay(agent, exported.children[0], 1, [pay(480)])).toMatchObject({ changed: true })
    expect(ran).toEqual([])
  })

  test('outwaits throttling, and throws what the model refuses', async () => {
    const { exported } = await refunded()
    const throttled = Array(6).fill({ status: 429, retryAfterSeconds: 0.001 })
    expect((await replay(shop(), exported, 1, [...throttled, 'Hi.'])).after.text).toBe('Hi.')
    await expect(replay(shop(), exported, 1, [{ status: 401 }])).rejects.toMatchObject({ code: 'model_refused' })
    await expect(replay(shop(), exported, 1, [])).rejects.toMatchObject({ code: 'script_ended' })
  })

  test('names what is wrong with its input', async () => {
    await expect(replay(shop(), { thread: {} }, 1, [])).rejects.toMatchObject({ code: 'invalid_export' })
    await expect(replay(shop(), (await refunded()).exported, 9, [])).rejects.toThrow('the export does not have it')
  })

  test.each([
    [1, 'agent'],
    [2, 'agent'],
    [2, 'features'],
  ] as const)('replays what release %i exported of %s', async (release, name) => {
    const { notes } = JSON.parse(String(brotliDecompressSync(readFileSync(recordingPath(release, name, 'blob')))))
    const agent = await import(`../releases/programs/${name}.cjs`)
    let compared = 0
    for (const exported of notes.exports) {
      for (const { turn } of exported.turns.filter((one) => !whyNotReplayable(one)).slice(0, 6)) {
        const { input, history, rest, executions } = recordedTurn(exported, turn)
        const answers = rest.filter(({ role }) => role === 'assistant')
        if (input.kind !== 'message' || input.text.startsWith('/') || answers.length === 0) continue
        const calls = executions.map(({ toolName, input }) => ({ tool: toolName, input }))
        const again = await replay(agent.default ?? agent, exported, turn, [...calls, 'Done.'])
        expect(again).toMatchObject({ changed: false, after: { text: expect.stringContaining('Done.') } })
        expect(again.prompts[0].text).toContain(input.text)
        expect(again.prompts[0].messages).toHaveLength(history.length + 1)
        expect(answers).toHaveLength(calls.length + 1)
        compared++
      }
    }
    expect(compared).toBeGreaterThan(1)
  })
})
