import { ConversationIdFactory } from 'turnkeep/agents-sdk'
import { MemoryStorage } from 'turnkeep/storage'
import { threadIdFor } from '../../../src/record/names'

const conversationReference = { channelId: 'msteams:COPILOT', conversation: { id: 'a:1' }, user: { id: '29:é/1' } }

test('an id resolves until it is deleted, and lies hashed among the keys of its user', async () => {
  const storage = new MemoryStorage()
  const ids = new ConversationIdFactory(storage)
  const entry = { conversationReference, oAuthScope: 'api://skill' }
  const [id, other] = [await ids.create(entry), await ids.create(entry)]
  expect(id).toMatch(/^[\w-]+$/)
  expect(await new ConversationIdFactory(storage).resolve(id)).toEqual({
    ...entry,
    threadId: threadIdFor('msteams', 'a:1'),
  })

  const { keys } = await storage.list(`users/${encodeURIComponent('29:é/1')}/`)
  expect(keys).toHaveLength(2)
  expect(JSON.stringify(await storage.read(keys))).not.toContain(id.slice(0, 32))
  await ids.delete(id)
  await ids.delete(id)
  expect(await ids.resolve(id)).toBeUndefined()
  expect(await ids.resolve(other)).toBeDefined()
})

test('an id expires', async () => {
  let now = 0
  const ids = new ConversationIdFactory(new MemoryStorage({ now: () => now }), { ttl: 60 })
  const id = await ids.create({ conversationReference: { ...conversationReference, user: undefined } })
  expect(await ids.resolve(id)).toBeDefined()
  now = 61_000
  expect(await ids.resolve(id)).toBeUndefined()
})

test('a malformed id is unknown, and a reference that leads nowhere is refused', async () => {
  const ids = new ConversationIdFactory(new MemoryStorage())
  for (const id of ['', '../heads/x', '_'.repeat(544), 'a'.repeat(10_000), undefined]) {
    expect(await ids.resolve(id)).toBeUndefined()
  }
  await expect(ids.create({ conversationReference: {} })).rejects.toMatchObject({
    code: 'invalid_conversation_reference',
  })
})
