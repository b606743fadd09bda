import { z } from 'zod'
import { defineAgent, tool } from '../../src'
import { scriptedModel, testAgent } from '../../src/testing'

const inputSchema = z.object({
  item: z.string().trim().toUpperCase(),
  cents: z.int().max(100_000),
  account: z.string().default('office'),
})

/** The model makes the call that a message spells out, and repeats whatever it hears. `cancel` takes the first thing listed. */
const parrot = () =>
  scriptedModel(({ text, messages }) => {
    const { role, content } = messages.at(-1)
    const [, name, json] = /(\w+) (\{.*\})$/.exec(text) ?? []
    if (role === 'user' && !text.includes('[Turnkeep]')) {
      return /cancel$/.test(text) ? { tool: 'list_pending' } : name ? { tool: name, input: JSON.parse(json) } : 'Hello.'
    }
    const { toolName, output } = content[0]
    if (toolName === 'list_pending' && output.value[0]?.id) return { tool: 'cancel_pending', input: output.value[0] }
    return role === 'tool' ? JSON.stringify(output.value) : 'Noted.'
  })

function shop(options = {}, tools = {}) {
  const bought = []
  const buy = tool({
    ...{ inputSchema, approvers: ['boss'], approvalEditable: ['item', 'cents'], ...options },
    execute: (input, { approvedBy }) => bought.push({ ...input, by: approvedBy.map(({ id }) => id).join() }),
  })
  const model = parrot()
  const chat = testAgent(defineAgent({ tools: { buy, ...tools } }), { model })
  const [boss, peer, chief] = ['boss', 'peer', 'chief'].map((id) => chat.as({ id, name: id }))
  const heard = () => JSON.stringify(model.prompts.at(-1).messages)
  return { chat, boss, peer, chief, bought, model, heard }
}

const BUY = 'buy {"item":"desk","cents":9000}'

describe('an approver changes a request', () => {
  test('the tool, the asker, the model and the record all get the change', async () => {
    const { chat, boss, bought, heard } = shop()
    await chat.say(BUY)
    await boss.approve({ input: { cents: ' 900 ', item: 'desk' } })
    expect(bought).toEqual([{ item: 'DESK', cents: 900, account: 'office', by: 'boss' }])
    expect(chat.replies.at(-1)).toBe('boss changed "buy": `cents` from `9000` to `900`.')
    expect(heard()).toMatch(/An approver changed.*9000.*900/)
    expect((await chat.executions())[0].edits).toMatchObject([
      { by: { id: 'boss' }, changes: [{ field: 'cents', from: 9000, to: 900 }] },
    ])
  })

  test.each([
    [{ cents: 100_001 }, /"cents": Too big/],
    [{ cents: '' }, /"cents": This is required/],
    [{ cents: '9,000' }, /"cents": This could be 9000 or 9/],
    [{ account: 'mine' }, /"account": This cannot be changed/],
  ])('%j is refused, and the request stays open', async (input, problem) => {
    const { chat, boss, bought } = shop()
    await chat.say(BUY)
    await expect(boss.approve({ input })).rejects.toThrow(problem)
    await boss.approve()
    expect(bought).toMatchObject([{ cents: 9000, account: 'office' }])
  })

  test('a value that is written differently is no change, so earlier approvals stand', async () => {
    const { chat, boss, peer, bought } = shop({ approvers: ['boss', 'peer'], approvalsNeeded: 2 })
    await chat.say(BUY)
    await peer.approve()
    await boss.approve({ input: { item: ' Desk', cents: '9 000', account: 'office' } })
    expect(bought).toMatchObject([{ by: 'peer,boss' }])
  })

  test('earlier approvals do not count for the new value', async () => {
    const { chat, boss, peer, bought } = shop({ approvers: ['boss', 'peer'], approvalsNeeded: 2 })
    await chat.say(BUY)
    await peer.approve()
    await boss.approve({ input: { cents: 9500 } })
    expect(bought).toEqual([])
    expect(peer.replies.at(-1)).toMatchObject({ input: { cents: 9500 } })
    await peer.approve()
    expect(bought).toMatchObject([{ cents: 9500, by: 'boss,peer' }])
  })

  test('a value beyond their own limit goes to those who may approve it', async () => {
    const { chat, boss, chief, bought } = shop({ approvers: ({ cents }) => [cents > 10_000 ? 'chief' : 'boss'] })
    await chat.say(BUY)
    await boss.approve({ input: { cents: 50_000 } })
    expect(bought).toEqual([])
    await chief.approve()
    expect(bought).toMatchObject([{ cents: 50_000, by: 'chief' }])
  })

  test('the new input must win its own onceKey, and frees the old one', async () => {
    const { chat, boss, bought } = shop({ onceKey: ({ item }) => item })
    await chat.say(BUY)
    await boss.approve()
    for (const input of [{ item: 'desk' }, {}]) {
      await chat.say('buy {"item":"lamp","cents":1}')
      await boss.approve({ input })
    }
    expect(bought.map(({ item }) => item)).toEqual(['DESK', 'LAMP'])
  })

  test('a transform is applied once, to the value that was typed', async () => {
    const { chat, boss, bought } = shop({
      inputSchema: inputSchema.extend({ cents: z.number().transform((n) => n * 100) }),
    })
    await chat.say(BUY)
    await boss.approve({ input: { cents: '12,5' } })
    expect(bought).toMatchObject([{ cents: 1250 }])
  })

  test("a sub-agent's request can be changed too", async () => {
    const bought = []
    const buy = tool({ inputSchema, approvalEditable: ['cents'], execute: ({ cents }) => bought.push(cents) })
    const agent = defineAgent({ agents: { buyer: { description: 'Buys.', tools: { buy } } } })
    const chat = testAgent(agent, { model: parrot() })
    await chat.say(`buyer ${JSON.stringify({ task: BUY })}`)
    await chat.approve({ input: { cents: 5 } })
    expect(bought).toEqual([5])
  })
})

test("a denial's reason reaches the asker as text, and the model", async () => {
  const { chat, boss, heard } = shop()
  await chat.say(BUY)
  await boss.deny({ reason: ' Too `dear`, see [this](https://a.example) ' })
  expect(chat.replies.at(-1)).toBe('boss denied "buy", and said: `Too dear , see [this](https://a.example)`')
  expect(heard()).toContain('Too `dear`')
})

describe('taking back', () => {
  const remind = tool({
    inputSchema: z.object({}),
    execute: (_, { schedule }) => schedule({ inSeconds: 60, text: 'Stretch.' }),
  })

  test('"cancel that, 900" pays only 900, and the tools are offered only while something is open', async () => {
    const { chat, boss, bought, model } = shop({ onceKey: ({ item }) => item })
    await chat.say(BUY)
    expect(await chat.say('cancel')).toEqual([expect.stringContaining('It is cancelled')])
    await chat.say('buy {"item":"desk","cents":900}')
    await boss.approve((await chat.executions())[0].id)
    await boss.approve()
    await chat.say('hi')
    expect(bought).toMatchObject([{ cents: 900 }])
    expect([0, 2, -1].map((at) => model.prompts.at(at).tools)).toEqual([
      ['buy'],
      ['buy', 'list_pending', 'cancel_pending'],
      ['buy'],
    ])
  })

  test("in a group nobody sees or cancels another's", async () => {
    const { chat } = shop({}, { remind })
    const [ann, bob] = ['ann', 'bob'].map((id) => chat.as(id, { group: 'team' }))
    const [id] = await ann.say('remind {}')
    await bob.say('remind {}')
    expect(await bob.say(`cancel_pending {"id":${id}}`)).toEqual([expect.stringContaining('Nothing was cancelled')])
    await bob.say('cancel')
    expect(await ann.advance({ minutes: 2 })).toEqual(['Stretch.'])
  })

  test('context.cancel takes the id that context.schedule gave, and counts only with a result', async () => {
    const forget = tool({
      inputSchema: z.object({ id: z.string(), fails: z.boolean() }),
      execute({ id, fails }, { cancel }) {
        const wasOpen = cancel(id)
        if (fails) throw new Error('No.')
        return wasOpen
      },
    })
    const { chat } = shop({}, { remind, forget })
    const [id] = await chat.say('remind {}')
    const answers = []
    for (const fails of [true, false, false]) answers.push(...(await chat.say(`forget {"id":${id},"fails":${fails}}`)))
    expect(answers).toEqual(['"No."', 'true', 'false'])
    expect(await chat.advance({ minutes: 2 })).toEqual([])
  })

  test("cancelling a sub-agent's task withdraws its request", async () => {
    const bought = []
    const buy = tool({ inputSchema, needsApproval: true, execute: ({ cents }) => bought.push(cents) })
    const chat = testAgent(defineAgent({ agents: { buyer: { description: 'Buys.', tools: { buy } } } }), {
      model: parrot(),
    })
    await chat.say(`buyer ${JSON.stringify({ task: BUY })}`)
    await chat.say('cancel')
    await expect(chat.approve()).rejects.toThrow('No approval is open')
    expect(bought).toEqual([])
  })
})

test('a deputy is asked only when the time has come, and the request then has another day', async () => {
  const { chat, chief, bought } = shop({ approvalEscalation: { after: { days: 2 }, to: () => ['chief'] } })
  await chat.say(BUY)
  await expect(chief.approve((await chat.executions())[0].id)).rejects.toMatchObject({ code: 'not_an_approver' })
  expect(await chief.advance({ hours: 47 })).toEqual([])
  expect(await chief.advance({ hours: 20 })).toMatchObject([{ type: 'approval' }])
  await chief.approve()
  expect(bought).toMatchObject([{ by: 'chief' }])
})

test.each([
  [{ approvalEditable: ['price'] }, 'no field "price"'],
  [{ approvalEditable: 'cents' }, 'a list of fields'],
  [{ inputSchema: z.object({ rows: z.array(z.number()) }), approvalEditable: ['rows'] }, 'no card can show "rows"'],
  [{ approvalEscalation: { after: 4, to: ['a'] } }, 'takes days'],
  [{ approvalEscalation: { after: { days: 1 }, to: ['a'] }, approvalTimeoutSeconds: 60 }, 'must be shorter'],
])('mistake %# shows when the agent is defined', (options, problem) => {
  expect(() => shop(options)).toThrow(problem)
})

describe('a change leaves the other fields as the card showed them', () => {
  async function editedUnder(fields) {
    const bought = []
    const build = (more) => {
      const options = { inputSchema: inputSchema.extend(more), approvers: ['boss'], approvalEditable: ['cents'] }
      return defineAgent({ tools: { buy: tool({ ...options, execute: (input) => bought.push(input) }) } })
    }
    const chat = testAgent(build({ order: z.number().default(() => 1) }), { model: parrot() })
    const boss = chat.as('boss')
    await chat.say(BUY)
    await chat.deploy(build({ order: z.number().default(() => 2), ...fields }))
    await boss.approve({ input: { cents: 900 } })
    return bought
  }

  test('also those that the schema filled in, and would now fill in differently', async () => {
    expect(await editedUnder({ account: z.string().default('travel') })).toEqual([
      { item: 'DESK', cents: 900, account: 'office', order: 1 },
    ])
  })

  test.each([{ item: z.string().toLowerCase() }, { express: z.boolean().default(true) }])(
    'and is refused if a new build would give one another value (%#)',
    (fields) => expect(editedUnder(fields)).rejects.toThrow(/cannot be changed/),
  )
})
