import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { createWorld } from '../../engine/world'
import { startModelServer } from '../../support/model-server'

test('a server that refuses two user messages in a row still answers, and refuses only once', async () => {
  const error = { message: 'Conversation roles must alternate user/assistant/user/assistant/...' }
  const server = await startModelServer(({ prompt }) =>
    prompt.some(({ role }, index) => role === 'user' && prompt[index - 1]?.role === 'user')
      ? { status: 400, error }
      : 'Hello.',
  )
  const world = createWorld({ model: createOpenAICompatible({ name: 't', baseURL: server.url }).chatModel('m') })
  await world.say('one')
  await world.say('two')
  await server.stop()
  expect([world.texts(), server.requests.length]).toEqual([['Hello.', 'Hello.'], 3])
  expect(server.requests.at(-1).prompt.at(-1).content).toMatchObject([
    { text: expect.stringMatching(/^\[Turnkeep\]/) },
    {},
    { text: 'two' },
  ])
})
