import { AgentApplication, CloudAdapter, MemoryStorage } from '@microsoft/agents-hosting'
import { hostBot } from 'turnkeep/agents-sdk'
import { waitFor } from '../../support/host'
import { person } from '../../support/teams-activities'
import { startSdkRig, type SdkRig } from './rig'

describe('an ActivityHandler on Cosmos', () => {
  let rig: SdkRig
  beforeAll(async () => (rig = await startSdkRig('fixtures/handler.cjs', 'cosmos', 2)))
  afterAll(() => rig.stop())

  test('two items of user state stay in step while conversations overlap', async () => {
    const user = person('Test User')
    const chats = Array.from({ length: 6 }, () => rig.chat('channel', user))
    const replies = await Promise.all(chats.map((chat, index) => rig.say(chat, 'count', rig.hosts[index % 2])))
    expect(replies.sort()).toEqual([1, 2, 3, 4, 5, 6].map((n) => `1 ${n} ${n}`))
  })

  test('state that is deleted and saved again in one turn starts afresh', async () => {
    const chat = rig.chat()
    await rig.api('/api/storage/write', {
      changes: {
        [`msteams/conversations/${chat.id}/`]: { count: 5 },
        [`msteams/users/${chat.user.id}/`]: { count: 7 },
      },
    })
    expect(await rig.say(chat, 'count')).toBe('6 8 1')
    expect(await rig.say(chat, 'count')).toBe('7 9 2')
    expect(await rig.say(chat, 'restart')).toBe('1 1 1')
    expect(await rig.say(chat, 'count', rig.hosts[1])).toBe('2 2 2')
  })

  test("the adapter's middleware and error handler still run", async () => {
    expect(await rig.say(rig.chat(), 'FAIL')).toBe('Sorry. The handler broke.')
  })

  test('it sees installations and answers invokes', async () => {
    const chat = rig.chat()
    for (const activity of chat.installed()) await rig.post(activity)
    expect(await rig.texts(chat.id, 1)).toEqual(['welcome'])
    const invoke = chat.invoke('adaptiveCard/action', { action: { type: 'Action.Execute', verb: 'count' } })
    expect(await rig.post(invoke)).toMatchObject({ status: 200, body: { value: '1 1 1' } })
  })
})

test('the example takes an order', async () => {
  const rig = await startSdkRig('../../../examples/sdk-bot/agent.ts', 'memory', 1, { NODE_ENV: 'production' })
  try {
    const chat = rig.chat()
    expect(await rig.say(chat, 'add tea')).toBe('Basket: tea')
    await rig.post(chat.message(' Add milk'))
    const update = await waitFor(() => rig.connector.callsTo(chat.id)[1])
    expect(update).toMatchObject({ method: 'PUT', activity: { text: 'Basket: tea, milk' } })
    expect(await rig.say(chat, 'order')).toMatch(/^Order .{6} is placed\. Your orders so far: 1\.$/)
    expect(await rig.say(chat, 'order')).toBe('The basket is empty.')
  } finally {
    await rig.stop()
  }
})

test('a bot whose state would go elsewhere, or that is no bot, is refused at start-up', () => {
  const app = new AgentApplication({ storage: new MemoryStorage(), adapter: new CloudAdapter({}) })
  expect(() => hostBot(app)).toThrow(/storage: botStorage/)
  expect(() => hostBot(AgentApplication)).toThrow(/an instance/)
})
