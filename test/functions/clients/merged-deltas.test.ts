import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import fc from 'fast-check'
import { callAiSdk } from '../../../src/agent/model/ai-sdk-model'
import { fetchMerged } from '../../../src/functions/clients/model/merged-deltas'

afterEach(() => jest.restoreAllMocks())

const choice = (delta, more = {}) => ({ choices: [{ index: 0, delta, ...more }] })
const text = (content) => choice({ role: 'assistant', content, refusal: null })
const end = choice({ content: '.' }, { finish_reason: 'stop' })

/** The model's answer when its stream arrives in pieces of that many bytes. */
async function answerTo(events, size, fetch, lineEnd = '\n') {
  const lines = [...events.map((event) => (typeof event === 'string' ? event : JSON.stringify(event))), '[DONE]']
  const bytes = Buffer.from(lines.map((line) => `: comment${lineEnd}data: ${line}${lineEnd}${lineEnd}`).join(''))
  const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
    bytes.subarray(n * size, (n + 1) * size),
  )
  const headers = { 'content-type': 'text/event-stream' }
  jest.spyOn(globalThis, 'fetch').mockResolvedValue(new Response(ReadableStream.from(pieces), { headers }))
  const model = createOpenAICompatible({ name: 't', baseURL: 'http://127.0.0.1', fetch }).chatModel('m')
  const chunks = []
  const onChunk = (delta) => delta && chunks.push(delta)
  const request = { messages: [{ role: 'user', content: 'hi' }], tools: {}, onChunk }
  return { answer: await callAiSdk(model, request).catch(({ kind }) => kind), chunks }
}

test('an answer is the same with its text events joined, however the stream is cut', async () => {
  const words = fc.string({ unit: 'grapheme', maxLength: 4 })
  let calls = 0
  const call = () => ({ index: calls, id: `call_${calls++}`, function: { name: 'act', arguments: '{}' } })
  const event = fc.oneof(
    { weight: 12, arbitrary: words.map(text) },
    { weight: 2, arbitrary: words.map((word) => choice({ content: word, reasoning_content: 'hm' })) },
    words.map((word) => choice({ content: word, tool_calls: [call()] })),
    words.map((word) => ({ ...text(word), usage: { prompt_tokens: 3, completion_tokens: 4 } })),
    fc.constantFrom({ choices: [] }, { error: { message: 'Overloaded.' } }, '{"cut', 'null'),
  )
  const stream = [fc.array(event), fc.integer({ min: 7, max: 900 }), fc.constantFrom('\n', '\r\n')]
  const same = fc.asyncProperty(...stream, async (events, size, lineEnd) => {
    const plain = await answerTo([...events, end], size, undefined, lineEnd)
    expect((await answerTo([...events, end], size, fetchMerged, lineEnd)).answer).toEqual(plain.answer)
  })
  await fc.assert(same, { seed: 1, numRuns: 100 })
})

test('only text that has already arrived is joined', async () => {
  const events = [text('a'), text('b'), text('c'), end]
  expect((await answerTo(events, 10_000, fetchMerged)).chunks).toEqual(['abc', '.'])
  expect((await answerTo(events, 20, fetchMerged)).chunks).toEqual(['a', 'b', 'c', '.'])
})
