import type { ModelAnswer, ModelRequest } from '../../src/agent/model/ports'
import { systemClock } from '../../src/record/ports'
import { MemoryStorage } from '../../src/storage'
import { keysUnder } from '../../src/threads/erase'
import { createInstance, localRuntime } from './instance'
import { repeat } from './sampling'
import { ANSWER, type Stack } from './stack'

let answers = 0

/** As the model stub would give it, so that the history is summarised at the same turns. */
function answerTo({ messages }: ModelRequest): ModelAnswer {
  const text = `${ANSWER.slice(0, 390)} ${String(++answers).padStart(9, '0')}`
  const inputTokens = Math.ceil(JSON.stringify(messages).length / 4)
  return { text, calls: [], message: { role: 'assistant', content: text }, usage: { inputTokens, outputTokens: 100 } }
}

/** Chats that have each had so many turns. For speed the engine runs them in memory, and its items are then copied. */
export async function addChats(stack: Stack, { chats = 1, turns = 1, clock = systemClock }) {
  const added = Array.from({ length: chats }, stack.chat)
  const threadStorage = new MemoryStorage()
  const instance = createInstance(stack, ({ channel }) => ({
    threadStorage,
    clock,
    queue: { send: async () => undefined },
    channel: { render: channel.render, send: async () => ({}) },
    callModel: async (request) => answerTo(request),
  }))
  for (const chat of added) await repeat(turns, () => instance.post(chat))

  const real = localRuntime(stack.directSettings).threadStorage
  for await (const keys of keysUnder(threadStorage, '')) {
    await real.write(Object.fromEntries([...(await threadStorage.read(keys))].map(({ key, value }) => [key, value])))
  }
  return added
}
