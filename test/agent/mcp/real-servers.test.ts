import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { mcp } from 'turnkeep'
import { createWorld } from '../../engine/world'
import { startModelServer } from '../../support/model-server'

let model, servers, origin
beforeAll(async () => {
  const script = join(__dirname, '../../support/real-mcp-servers.mjs')
  servers = spawn(process.execPath, [script], { env: {}, stdio: ['pipe', 'pipe', 'inherit'] })
  origin = `http://127.0.0.1:${Number(String(await once(servers.stdout, 'data')))}`
  model = await startModelServer()
})
afterAll(() => Promise.all([servers.kill(), model.stop()]))

const offered = () => model.requests.at(-1).tools.map((tool) => tool.function.name)
const leftOut = (world) => world.logs.flatMap(({ event, tool }) => (event === 'toolset.toolLeftOut' ? tool : []))
const worldAt = (path, options = {}) =>
  createWorld({ toolsets: { s: mcp({ url: origin + path, ...options }) } }, { model })

async function told(world, name, input = {}) {
  model.next({ toolCalls: [{ name: `s_${name}`, input }] })
  await world.say('go')
  return model.requests.at(-1).messages.findLast(({ role }) => role === 'tool').content
}

describe('server-everything', () => {
  let world
  beforeAll(() => void (world = worldAt('/everything')))
  afterEach(() => expect(model.refusals).toEqual([]))

  test('has its tools offered, but for the one that runs only as a task', async () => {
    expect(await told(world, 'get-sum', { a: 2, b: 3 })).toBe('The sum of 2 and 3 is 5.')
    expect(offered().length).toBeGreaterThan(10)
    expect(leftOut(world)).toEqual(['simulate-research-query'])
  })

  test('a structured result that is repeated as text is told once', async () => {
    const result = JSON.parse(await told(world, 'get-structured-content', { location: 'Chicago' }))
    expect(Object.keys(result)).toEqual(['temperature', 'conditions', 'humidity'])
  })

  test.each(['Text', 'Blob'])('a resource of type %s is told as its text', async (resourceType) => {
    expect(await told(world, 'get-resource-reference', { resourceType, resourceId: 2 })).toMatch(
      /^Resource 2: This is a/m,
    )
  })

  test('links keep their addresses', async () => {
    expect((await told(world, 'get-resource-links', { count: 2 })).match(/demo:\/\/resource\//g)).toHaveLength(2)
  })

  test('an image reaches the model as an image', async () => {
    await told(world, 'get-tiny-image')
    expect(model.requests.at(-1).messages.at(-1).content.at(-1).image_url.url).toMatch(/^data:image\/png;base64,iVBOR/)
  })

  test('arguments that it refuses make a failed call, whose reason the model gets', async () => {
    expect(await told(world, 'get-sum', { a: 'two' })).toMatch(/Invalid arguments/i)
    expect((await world.executions()).filter(({ status }) => status !== 'completed')).toMatchObject([
      { status: 'failed' },
    ])
  })
})

describe('revision 2026-07-28', () => {
  test('an argument that is a header is still sent as one after a call has been refused', async () => {
    const world = worldAt('/modern')
    model.next(...['mars', 'west'].map((region) => ({ toolCalls: [{ name: 's_query', input: { region } }] })))
    await world.say('go')
    const results = model.requests.at(-1).messages.filter(({ role }) => role === 'tool')
    expect(results.map(({ content }) => content)).toEqual(['There is no such region.', 'Found.\n{"region":"west"}'])
    expect({ offered: offered(), leftOut: leftOut(world) }).toEqual({
      offered: ['s_query', 's_tag'],
      leftOut: ['misdeclared'],
    })
    expect(model.refusals).toEqual([])
  })

  test('and by a call whose headers are not those that the tools were listed with', async () => {
    const world = worldAt('/modern', { headers: ({ idempotencyKey }) => ({ 'idempotency-key': idempotencyKey }) })
    expect(await told(world, 'query', { region: 'east' })).toBe('Found.\n{"region":"east"}')
  })
})
