import fc from 'fast-check'
import { callAiSdk } from '../../../src/agent/model/ai-sdk-model'
import { createModel } from '../../../src/functions/clients/model/model'
import { startModelServer } from '../../support/model-server'

const one = fc.constantFrom
const named = {
  toolCallId: one('a', 'b', '', 'call00001', 'x'.repeat(70)),
  toolName: one('look', 'functions.look', '', 'é'.repeat(70)),
}
const text = fc.record({ type: one('text'), text: one('', ' \n', 'words', 'half \ud83d') })
const image = one({ type: 'file', mediaType: 'image/png', data: { type: 'data', data: 'AAAA' } })
const result = fc.record({
  ...{ type: one('tool-result'), ...named },
  output: fc.oneof(
    one({ type: 'text', value: '' }, { type: 'json', value: null }, { type: 'execution-denied' }),
    fc.record({
      type: one('content'),
      value: fc.array(fc.oneof(image, one({ type: 'text', text: 'seen' })), { maxLength: 2 }),
    }),
  ),
})
const call = fc.record({
  type: one('tool-call'),
  ...named,
  input: one({}, null, [], '{"bro'),
  providerExecuted: one(undefined, undefined, true),
})
const message = (role, ...parts) =>
  fc.record({ role: one(role), content: fc.array(fc.oneof(...parts), { maxLength: 4 }) })
const history = fc.array(
  fc.oneof(
    message('user', text, image, one({ type: 'file', mediaType: 'text/plain', data: 'aGk=' })),
    message('assistant', text, call, call, result, one({ type: 'reasoning', text: 'hm' })),
    message('tool', result),
    one({ role: 'assistant', content: '' }),
  ),
  { maxLength: 8 },
)

test.each(['chat', 'responses'])(
  'on %s any history is accepted, and later turns do not change how it is sent',
  async (modelApi) => {
    const server = await startModelServer(() => 'ok')
    const model = await createModel({ modelBaseUrl: server.url, modelName: 'm', modelApi }, {})
    const send = async (messages) => {
      await callAiSdk(model, { messages, tools: {}, signal: new AbortController().signal, onChunk() {} })
      const { input, messages: sent } = server.requests.at(-1)
      return JSON.stringify(input ?? sent).slice(0, -1)
    }
    const next = { role: 'user', content: 'next' }
    const property = fc.asyncProperty(history, history, async (earlier, later) => {
      const start = await send([...earlier, next])
      expect((await send([...earlier, next, ...later, next])).slice(0, start.length)).toBe(start)
    })
    await fc.assert(property, { seed: 12, numRuns: 60 }).finally(server.stop)
  },
)
