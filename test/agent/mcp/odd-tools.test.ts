import { mcp } from 'turnkeep'
import { z } from 'zod'
import { checkToolsets } from '../../../src/cli/operate/doctor-toolsets'
import { createWorld } from '../../engine/world'
import { startModelServer } from '../../support/model-server'
import { startPlainMcpServer } from '../../support/plain-mcp-server'

let model, server
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => Promise.all([model.stop(), server.stop()]))

const object = (properties, more = {}) => ({ type: 'object', properties, ...more })
const good = { name: 'good', inputSchema: object({}) }
const offered = () =>
  Object.fromEntries(model.requests.at(-1).tools.map(({ function: tool }) => [tool.name, tool.parameters]))

async function worldWith(tools, result = undefined, how = undefined) {
  server = await startPlainMcpServer(tools, result, how)
  return createWorld({ toolsets: { s: mcp({ url: server.url }) } }, { model })
}

describe('a schema that OpenAI refuses is mended', () => {
  const text = { type: 'string' }
  const either = [object({ id: text }, { required: ['id'] }), object({ id: { type: 'integer' }, mail: text })]
  test.each([
    [object({ tags: { type: 'array' } }), object({ tags: { type: 'array', items: {} } })],
    [
      object({ a: { anyOf: [{ type: ['array', 'null'] }] } }),
      object({ a: { anyOf: [{ type: ['array', 'null'], items: {} }] } }),
    ],
    [{}, object({})],
    [{ type: 'object', properties: [], required: null, description: null }, object({})],
    [object({ n: { type: 'Int', required: true } }), object({ n: { type: 'integer' } }, { required: ['n'] })],
    [object({ n: { minimum: 0, exclusiveMinimum: true } }), object({ n: { exclusiveMinimum: 0 } })],
    [
      object({ at: { type: 'array', items: [text] } }),
      object({ at: { type: 'array', prefixItems: [text], items: {} } }),
    ],
    [object({ a: { pattern: '\\p{L}' } }), object({ a: { description: 'It must also fit {"pattern":"\\\\p{L}"}.' } })],
    [{ $ref: '#/$defs/A', $defs: { A: object({ text }) } }, object({ text }, { $defs: { A: object({ text }) } })],
    [
      { oneOf: either },
      object(
        { id: { anyOf: [text, { type: 'integer' }] }, mail: text },
        { description: `It must also fit ${JSON.stringify({ oneOf: either })}.` },
      ),
    ],
  ])('%j', async (inputSchema, mended) => {
    const world = await worldWith([{ name: 'odd', description: null, annotations: null, inputSchema }])
    await world.say('hello')
    expect({ texts: world.texts(), refusals: model.refusals }).toEqual({ texts: ['Echo: hello'], refusals: [] })
    expect(offered()).toEqual({ s_odd: { ...mended, additionalProperties: false } })
    expect(world.logs).toContainEqual({ event: 'toolset.toolMended', toolset: 's', tool: 'odd' })
  })
})

test("a schema's large ids are not shown rounded, and its description holds no half of an emoji", async () => {
  const id = '{"enum":[1830000000000000123],"maximum":9223372036854775807,"description":"Cut \\ud83d"}'
  const world = await worldWith(`[{"name":"odd","inputSchema":{"type":"object","properties":{"id":${id}}}}]`)
  await world.say('hello')
  const shown = { enum: ['1830000000000000123'], maximum: 2 ** 63, description: 'Cut \ufffd' }
  expect(offered().s_odd.properties).toEqual({ id: shown })
})

test('fields that are named like keywords, and values that look like schemas, stay as they are', async () => {
  const fields = { type: { enum: ['array', null] }, required: { default: { type: 'array' } }, items: { const: null } }
  const inputSchema = object(fields, { additionalProperties: true })
  const world = await worldWith([{ name: 'plain', inputSchema }])
  await world.say('hello')
  expect(offered()).toEqual({ s_plain: inputSchema })
  expect(world.logs.filter(({ event }) => event.startsWith('toolset'))).toEqual([])
})

test.each([
  [{ name: 'odd', inputSchema: null }, '"inputSchema" is not an object.'],
  [{ name: 'odd', inputSchema: { type: 'string' } }, '"inputSchema.type" is not "object".'],
  [{ name: 'odd', inputSchema: object({ a: { type: 'Customer' } }) }, '"inputSchema.properties.a.type" is not a type'],
  [{ name: 'odd', inputSchema: object({ a: { $ref: '#/$defs/Gone' } }) }, 'points to nothing'],
  [{ name: 'odd', description: 'x'.repeat(200_000), inputSchema: {} }, 'longer than'],
  [{ ...good, description: 'Again.' }, 'the same name'],
  [null, 'no name'],
])('a tool that cannot be mended is left out alone, and the log says so once: %#', async (odd, why) => {
  const world = await worldWith([good, odd], undefined, { stream: true })
  await world.say('hello')
  await world.say('again')
  expect(Object.keys(offered())).toEqual(['s_good'])
  expect(world.logs.filter(({ event }) => event === 'toolset.toolLeftOut')).toEqual([
    { event: 'toolset.toolLeftOut', toolset: 's', tool: odd?.name ?? '', why: expect.stringContaining(why) },
  ])
})

describe('a schema that the service refuses all the same', () => {
  const refusing = (message) => (request) =>
    request.tools?.some((tool) => tool.function.name === 's_odd') ? { status: 400, error: { message } } : 'Hello.'

  test.each([
    "Invalid schema for function 's_odd': too many enum values.",
    "tools.1.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
    '* GenerateContentRequest.tools[0].function_declarations[1].parameters.properties: should be non-empty',
  ])('costs one request and its own tool: %s', async (message) => {
    const world = await worldWith([good, { ...good, name: 'odd' }])
    model.script = refusing(message)
    await world.say('hello')
    await world.say('again')
    expect({ texts: world.texts(), requests: model.requests.length }).toEqual({
      texts: ['Hello.', 'Hello.'],
      requests: 3,
    })
    expect(Object.keys(offered())).toEqual(['s_good'])
    expect(world.logs).toContainEqual(expect.objectContaining({ event: 'toolset.toolRefused', tool: 's_odd' }))
  })

  test("fails the turn if the tool is the author's own", async () => {
    server = await startPlainMcpServer([])
    model.script = refusing("Invalid schema for function 's_odd': no.")
    const world = createWorld({ tools: { s_odd: { inputSchema: z.object({}), execute: () => 'ok' } } }, { model })
    await world.say('hello')
    expect(await world.events()).toContainEqual(expect.objectContaining({ code: 'model_refused' }))
  })
})

test('the doctor names what is left out or mended, and says which servers it could not ask', async () => {
  const odd = [
    { name: 'none', inputSchema: null },
    { name: 'unwanted' },
    { name: 'list', inputSchema: object({ a: { type: 'array' } }) },
  ]
  server = await startPlainMcpServer([good, ...odd])
  const stopped = await startPlainMcpServer([])
  await stopped.stop()
  const toolsets = {
    s: mcp({ url: server.url, tools: { unwanted: false, none: { readOnly: true }, gone: {} } }),
    own: mcp({ url: server.url, headers: async ({ getToken }) => ({ authorization: await getToken('own') }) }),
  }
  const findings = await checkToolsets({
    toolsets,
    agents: { clerk: { toolsets: { down: mcp({ url: stopped.url }) } } },
  })
  expect(findings.map(({ status, subject, detail }) => `${status} ${subject}: ${detail}`)).toEqual([
    'ok Toolset "s": offers 2 tools.',
    'note Toolset "s": "none" is left out. "inputSchema" is not an object.',
    'note Toolset "s": the schema of "list" is mended, so that models take it.',
    'note Toolset "s": "tools" names "gone", which the server does not have.',
    'note Toolset "own": was not asked, because its headers depend on the turn.',
    'FAIL Toolset "down" of "clerk": gave no list of tools (ECONNREFUSED).',
  ])
})

describe('the model gets all that a result says, once', () => {
  const said = (text) => ({ type: 'text', text })
  const base64 = (text) => Buffer.from(text).toString('base64')
  const resource = (fields) => ({ type: 'resource', resource: { uri: 'a://b', ...fields } })
  const rooms = { rooms: ['A', 'B'] }
  const svg = { type: 'image', mimeType: 'image/svg+xml', data: base64('<svg xmlns="http://www.w3.org/2000/svg"/>') }

  async function told(result, how = undefined) {
    const world = await worldWith([good], result, how)
    await world.say('s_good {}')
    expect(world.texts()).toEqual([expect.stringMatching(/^Result: /)])
    return model.requests.at(-1).last.text
  }

  test.each([
    [{ content: [said('2 rooms are free.')], structuredContent: rooms }, '2 rooms are free.\n{"rooms":["A","B"]}'],
    [{ content: [said('Taken.')], structuredContent: rooms, isError: true }, 'Taken.\n{"rooms":["A","B"]}'],
    [{ content: [said('{"b": 2, "a": 1.0}')], structuredContent: { a: 1, b: 2 } }, '{"b": 2, "a": 1.0}'],
    [{ content: [said('Free: {"rooms": ["A", "B"]}')], structuredContent: rooms }, 'Free: {"rooms": ["A", "B"]}'],
    [{ content: [said('Done.')], structuredContent: { result: 'Done.' } }, 'Done.'],
    [
      { content: [said('{"a":1}'), said('{"a":2}')], structuredContent: { result: [{ a: 1 }, { a: 2 }] } },
      '{"a":1}\n{"a":2}',
    ],
    [{ structuredContent: rooms }, '{"rooms":["A","B"]}'],
    [{ content: [] }, 'The tool returned nothing.'],
    [{ content: null }, 'The tool returned nothing.'],
    [{ content: null, structuredContent: { room: null } }, '{"room":null}'],
    [{ content: [{ ...said('Done.'), _meta: null }], isError: null, structuredContent: null, _meta: null }, 'Done.'],
    [{ content: [resource({ mimeType: null, text: null, blob: 'UmVu\r\nw6ll\n' })] }, '[Resource "a://b"]\nRenée'],
    [{ content: [resource({ blob: base64('No such room.') })], isError: true }, '[Resource "a://b"]\nNo such room.'],
    [{ content: [{ type: 'resource_link', name: 'a', uri: `data:text/plain;base64,${base64('Renée')}` }] }, 'Renée'],
    [
      { content: [resource({ blob: base64(JSON.stringify(rooms)) })], structuredContent: rooms },
      '[Resource "a://b"]\n{"rooms":["A","B"]}',
    ],
    [{ content: [{ type: 'image', data: base64('Renée') }] }, 'Renée'],
    [{ content: [said('Cut \ud83d')] }, 'Cut \ufffd'],
    [
      {
        content: [
          { type: 'resource', resource: { uri: 'file:///a.txt', mimeType: 'text/plain', blob: base64('Renée') } },
        ],
      },
      '[Resource "file:///a.txt"]\nRenée',
    ],
  ])('%j', async (result, expected) => {
    expect(await told(result)).toBe(expected)
  })

  test.each([svg, { type: 'audio', mimeType: 'audio/wav', data: base64('RIFF\0\0\0\0WAVEfmt \0\0\0\0') }])(
    'what the model cannot take is named: $mimeType',
    async (part) => {
      const text = await told({ content: [said('Here.'), part] })
      expect(text).toMatch(/^Here\.\n/)
      expect(text).toContain(part.mimeType)
      expect(text).not.toContain(part.data)
    },
  )

  test.each([
    { content: [svg], isError: true },
    { content: [svg], structuredContent: { chart: svg.data, source: `data:image/svg+xml;base64,${svg.data}` } },
    { content: [{ ...svg, type: 'drawing' }] },
    { content: [{ ...svg, data: `data:image/svg+xml;base64,${svg.data}` }] },
  ])('and never goes as base64: %#', async (result) => {
    const text = await told(result)
    expect([text.includes(svg.mimeType), text.includes(svg.data)]).toEqual([true, false])
  })

  test.each([false, true])('a large number is exact, with a stream: %s', async (stream) => {
    const result = '{"content":[{"type":"text","text":"Made."}],"structuredContent":{"id":1830000000000000123}}'
    expect(await told(result, { stream })).toBe('Made.\n{"id":"1830000000000000123"}')
  })
})
