import { json } from 'node:stream/consumers'
import { erasePerson, exportPerson } from '../../src/threads/people/personal-data'
import { allKeys, createWorld, DAY, dump } from '../engine/world'

const bob = { id: '29:bob', aadObjectId: '0b0b0b0b-aaaa-4bbb-8ccc-000000000001' }
const eve = { id: '29:eve', aadObjectId: '0e0e0e0e-aaaa-4bbb-8ccc-000000000002' }
const usage = { inputTokens: 1, outputTokens: 1 }
const callModel = async () => ({ text: 'Hi.', calls: [], message: { role: 'assistant', content: 'Hi.' }, usage })
const storesOf = ({ engine, threadStorage, dataStorage }) => ({
  ...{ threads: engine.threads, usage: engine.controls.usage },
  ...{ threadStorage, dataStorage },
})
const erase = (world, id) => erasePerson(storesOf(world), id, () => undefined)
const inGroup = (world, user) => world.say('hi', { user, conversationId: 'team', isGroup: true })

const ways = {
  'wrote only in a group': inGroup,
  "wrote only in someone else's chat": async (world, user) => (await world.say('hi'), world.say('hi', { user })),
  'wrote in a group under an earlier release': async (world, user) => {
    await inGroup(world, user)
    await world.threadStorage.delete(await allKeys(world.threadStorage, 'aliases/'))
    await world.threadStorage.write({ 'upgrades/words-and-status': { format: 1, done: true } })
    await world.engine.cleanup()
  },
  'had a chat that retention has taken': async (world, user) => {
    await world.say('hi', { user, conversationId: user.id })
    await world.pass(11 * DAY)
    expect(await world.engine.cleanup()).toMatchObject({ threads: 1 })
  },
}

describe.each(Object.entries(ways))('someone who %s', (_way, talk) => {
  test.each([bob.id, bob.aadObjectId, ` ${bob.aadObjectId.toUpperCase()} `])('is found by "%s"', async (id) => {
    const world = createWorld({}, { callModel, threadRetentionDays: 10 })
    for (const user of [eve, bob]) {
      await talk(world, user)
      await world.dataStorage.write(Object.fromEntries(Object.values(user).map((id) => [`users/${id}/note`, {}])))
    }
    const exported = await json(await exportPerson(storesOf(world), id, () => undefined))
    expect(exported).toMatchObject({ ids: expect.arrayContaining(Object.values(bob)), usage: [{ turns: 1 }] })

    expect((await erase(world, id)).erased.data).toBe(2)
    const beside = Object.entries(await dump(world.threadStorage)).filter(([key]) => !/^(heads|items)\//.test(key))
    const left = JSON.stringify([beside, await dump(world.dataStorage)])
    for (const own of Object.values(bob)) expect(left).not.toContain(own)
    for (const other of Object.values(eve)) expect(left).toContain(other)
  })
})

test('someone who writes in a group again just after their erasure is found again', async () => {
  const world = createWorld({}, { callModel })
  for (let n = 0; n < 2; n++) {
    await inGroup(world, bob)
    expect((await erase(world, bob.id)).ids).toContain(bob.aadObjectId)
  }
})

test('an erasure of many threads keeps a small plan, and goes on from where it was cut short', async () => {
  const world = createWorld({ onMessage: () => undefined })
  for (let n = 0; n < 450; n++) await world.say('a secret', { user: bob, conversationId: `chat ${n}` })
  const write = world.threadStorage.write.bind(world.threadStorage)
  const planned = []
  world.threadStorage.write = async (changes, options) => {
    const [[key, value]] = Object.entries(changes)
    if (key.startsWith('erasures/') && planned.push(value.threadIds.length) === 2) throw new Error('down')
    return write(changes, options)
  }
  await expect(erase(world, bob.id)).rejects.toThrow('down')
  await erase(world, bob.id)
  expect(planned).toEqual([200, 200, 200, 200, 50])
  expect(JSON.stringify(await dump(world.threadStorage))).not.toMatch(/a secret|29:bob/)
})

describe('a group with a sole member', () => {
  function write(world, user, text, more = {}) {
    const conversation = { channelId: 'test', conversationId: 'copilot', isGroup: true, soleMember: user }
    return world.say(text, { user, conversationId: 'copilot', conversation, ...more })
  }
  const exported = async (world, { id }) =>
    JSON.stringify((await json(await exportPerson(storesOf(world), id, () => undefined))).threads)
  const isKept = async (world, text) => JSON.stringify(await dump(world.threadStorage)).includes(text)

  async function begun() {
    const world = createWorld({}, { callModel })
    await write(world, bob, 'of Bob')
    return world
  }

  const down = () => Promise.reject(new Error('down'))

  test.each([
    ['before the chat was erased', (world) => jest.spyOn(world.engine.threads, 'erase')],
    ['after the chat was erased', (world) => jest.spyOn(world.engine.controls.usage, 'erase')],
  ])('is not theirs once another has written after an erasure that was cut short %s', async (_when, spyOn) => {
    const world = await begun()
    spyOn(world).mockImplementationOnce(down)
    await expect(erase(world, bob.id)).rejects.toThrow('down')
    await write(world, eve, 'of Eve')
    const shown = (await exported(world, bob)).includes('of Eve')
    const { threads } = (await erase(world, bob.id)).erased
    expect({ shown, kept: await isKept(world, 'of Eve'), threads }).toEqual({ shown: false, kept: true, threads: 0 })
  })

  test('is left out of an export during which another writes in it', async () => {
    const world = await begun()
    const text = await exportPerson(storesOf(world), bob.id, () => undefined)
    await write(world, eve, 'of Eve')
    expect((await json(text)).threads).toHaveLength(0)
  })

  test.each([
    ['invoke', false],
    ['messageUpdate', false],
    ['conversationUpdate', true],
  ])("is still theirs after another's %s for a hosted bot: %s", async (type, isTheirs) => {
    const world = await begun()
    await write(world, eve, '', { kind: 'activity', body: { text: '', activity: { type, value: 'of Eve' } } })
    expect((await exported(world, bob)).includes('of Bob')).toBe(isTheirs)
  })
})
