// Anthropic's and Google's streaming APIs on loopback, for the real providers. Each gives its answers in order, and
// refuses a request whose running turn does not hold what it has signed, unchanged and in its place.
import { isDeepStrictEqual } from 'node:util'
import { createAnthropic } from '@ai-sdk/anthropic'
import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { sendJson, startJsonServer } from './json-server'

async function startSigning(answers, { stepsIn, signedIn, faultOf, eventsOf }) {
  const requests = []
  const refusals = []
  let given = 0
  const { url, stop } = await startJsonServer((body, _request, response) => {
    requests.push(body)
    const steps = stepsIn(body)
    const originals = answers.slice(given - steps.length, given)
    const isAsGiven = isDeepStrictEqual(steps.map(signedIn), originals.map(signedIn))
    const message = isAsGiven ? faultOf(body) : 'Signed blocks cannot be modified.'
    if (message) {
      refusals.push(message)
      return sendJson(response, 400, {
        type: 'error',
        error: { type: 'invalid_request_error', code: 400, status: 'INVALID_ARGUMENT', message },
      })
    }
    const events = eventsOf(answers[given++]).map(
      (event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`,
    )
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.join(''))
  })
  return { url, stop, requests, refusals }
}

const isThinking = ({ type }) => type.endsWith('thinking')

function anthropicDeltas(block) {
  if (block.type === 'text')
    return [
      { ...block, text: '' },
      { type: 'text_delta', text: block.text },
    ]
  if (block.type === 'tool_use')
    return [
      { ...block, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(block.input) },
    ]
  if (block.type !== 'thinking') return [block]
  const { thinking, signature } = block
  return [
    { type: 'thinking', thinking: '' },
    { type: 'thinking_delta', thinking },
    { type: 'signature_delta', signature },
  ]
}

/** Each answer is a list of content blocks. */
export async function startAnthropic(answers) {
  const server = await startSigning(answers, {
    stepsIn: ({ messages }) =>
      messages
        .slice(messages.findLastIndex(({ role, content }) => role === 'user' && content[0].type === 'text'))
        .flatMap(({ role, content }) => (role === 'assistant' ? [content] : [])),
    signedIn: (blocks) => blocks.flatMap((block, index) => (isThinking(block) ? { index, ...block } : [])),
    faultOf: ({ messages }) =>
      messages.some(({ content }) =>
        content.some(({ text }, index) => text?.trim() === '' && !content.slice(index).some(isThinking)),
      ) && 'Text content blocks must contain non-whitespace text.',
    eventsOf: (blocks) => [
      { type: 'message_start', message: { id: 'msg_1', model: 'claude', usage: { input_tokens: 20 } } },
      ...blocks.flatMap((block, index) => {
        const [content_block, ...deltas] = anthropicDeltas(block)
        return [
          { type: 'content_block_start', index, content_block },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ]
      }),
      {
        type: 'message_delta',
        delta: { stop_reason: blocks.at(-1).type === 'tool_use' ? 'tool_use' : 'end_turn' },
        usage: { output_tokens: 5 },
      },
      { type: 'message_stop' },
    ],
  })
  return { ...server, model: createAnthropic({ baseURL: server.url, apiKey: 'test' })('claude-sonnet-4-5') }
}

/** Each answer is a list of parts. One that is a string is sent as it stands. */
export async function startGoogle(answers) {
  const server = await startSigning(answers, {
    stepsIn: ({ contents }) =>
      contents
        .slice(contents.findLastIndex(({ role, parts }) => role === 'user' && 'text' in parts[0]))
        .flatMap(({ role, parts }) => (role === 'model' ? [parts] : [])),
    signedIn: (parts) =>
      parts
        .map((part) => (typeof part === 'string' ? JSON.parse(part) : part))
        .filter(({ thoughtSignature }) => thoughtSignature)
        .map(({ thoughtSignature, thought, text, functionCall }) => [
          thoughtSignature,
          thought && text,
          functionCall?.name,
        ]),
    faultOf: () => undefined,
    eventsOf: (parts) => [
      ...parts.map(
        (part) =>
          `{"candidates":[{"content":{"role":"model","parts":[${typeof part === 'string' ? part : JSON.stringify(part)}]}}]}`,
      ),
      { candidates: [{ finishReason: 'STOP' }], usageMetadata: { promptTokenCount: 20, candidatesTokenCount: 5 } },
    ],
  })
  return { ...server, model: createGoogleGenerativeAI({ baseURL: server.url, apiKey: 'test' })('gemini-3-pro-preview') }
}
