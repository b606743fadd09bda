import { inspect } from 'node:util'
import { Activity } from '@microsoft/agents-activity'
import * as agents from '@microsoft/agents-hosting'
import * as botbuilder from 'botbuilder'
import { asStorageV1, MemoryStorage, StorageOperationStatus, StorageWriteMode } from 'turnkeep/storage'

test('results read as the Agents SDK’s do', async () => {
  const storage = new MemoryStorage()
  await storage.write({ a: { secret: 'confidential' } })
  const written = await storage.write({ a: {}, b: {} }, { mode: StorageWriteMode.CreateOnly })
  const { Conflict, Succeeded } = StorageOperationStatus
  expect(Object.values(written).map(({ status }) => status)).toEqual([Conflict, Succeeded])
  const read = await storage.read(['a'])
  expect(read.a).toBe(read.get('a'))
  expect(JSON.parse(JSON.stringify(read.a))).toEqual({ ...read.get('a') })
  expect(inspect(read, { customInspect: false, depth: 9 })).not.toContain('confidential')
  expect([storage.storageVersion, 'storageVersion' in asStorageV1(storage)]).toEqual([2, false])
})

test('a key named like a member is enumerated, and the member keeps working', async () => {
  const keys = ['get', 'key:get', 'size', '__proto__', 'toJSON', 'version', 'constructor', 'then']
  const results = await new MemoryStorage().write(Object.fromEntries(keys.map((key) => [key, {}])))
  expect(Object.values(results)).toEqual(keys.map((key) => results.get(key)))
  expect(results.assertSucceeded().size).toBe(keys.length)
  expect(Object.keys(JSON.parse(JSON.stringify(results)))).toEqual(keys)
  for (const key of keys.filter((name) => name !== 'size')) expect(results[key].key).toBe(key)
})

describe('a provider without asStorageV1', () => {
  const activity = {
    type: 'message',
    channelId: 'test',
    conversation: { id: 'c' },
    from: { id: 'u' },
    recipient: { id: 'b' },
  }
  const turn = () => new agents.TurnContext({} as never, Activity.fromObject(activity))
  const storage = new MemoryStorage() as never

  test.each([
    ['ConversationState', () => new agents.ConversationState(storage).load(turn())],
    ['UserState', () => new agents.UserState(storage).load(turn())],
    ['AgentApplication', () => new agents.AgentApplication({ storage }).run(turn())],
    [
      'Bot Framework',
      () => new botbuilder.UserState(storage).load(new botbuilder.TurnContext(new botbuilder.TestAdapter(), activity)),
    ],
  ])('fails in %s, and names the cure', async (_, load) => {
    await expect(load()).rejects.toThrow('asStorageV1')
  })

  test('fails on saving a TurnState with keys of its own', async () => {
    class OwnKeys extends agents.TurnState {
      override onComputeStorageKeys = async () => ({ conversation: 'mine' })
    }
    const state = new OwnKeys()
    await state.load(turn(), storage)
    state.setValue('conversation.count', 1)
    await expect(state.save(turn(), storage)).rejects.toThrow('asStorageV1')
  })
})
