import { StorageServiceError } from 'turnkeep/storage'
import { z } from 'zod'
import { eventStream } from '../../src/http/event-stream'
import { jsonStream } from '../../src/http/json-stream'
import { createWorld, gate, idOf } from '../engine/world'
import { waitFor } from '../support/wait-for'

const echo = { onMessage: (turn) => turn.reply('ok') }
const down = () => Promise.reject(new StorageServiceError('storage_unavailable', 'It is down.'))
const quiet = () => undefined

async function withLargeStates() {
  const world = createWorld(echo)
  for (let n = 0; n < 12; n++) await world.stores.state.save('t', { n, text: 'x'.repeat(1_500_000) })
  return world
}

test.each(['asc', 'desc'])('a page ends past 4 MB, also within a turn (%s)', async (order) => {
  const { threads } = (await withLargeStates()).engine
  const pages = []
  let cursor
  do {
    const page = await threads.checkpoints('t', { cursor, order })
    pages.push(page.items.map(({ state }) => state.n))
    cursor = page.cursor
  } while (cursor)
  expect(pages.map(({ length }) => length)).toEqual([3, 3, 3, 3])
  expect(order === 'asc' ? pages.flat() : pages.flat().reverse()).toEqual([...Array(12).keys()])
})

test('an export that fails is refused at once, or else breaks off', async () => {
  const world = await withLargeStates()
  const [early, late] = await Promise.all([1, 2].map(() => world.instance().threads.export('t')))
  const response = await jsonStream(quiet, late)
  jest.spyOn(world.threadStorage, 'read').mockImplementation(down)
  await expect(jsonStream(quiet, early)).rejects.toThrow('It is down.')
  await expect(response.text()).rejects.toThrow('It is down.')
})

test('followers of a thread share a poll, and outlast a failed read', async () => {
  const world = createWorld(echo)
  await world.say('one')
  const { threads } = world.instance()
  const { sequence } = await threads.get(idOf())
  const read = jest.spyOn(world.threadStorage, 'read').mockImplementationOnce(down)
  const followers = Array.from({ length: 200 }, () => threads.follow(idOf(), sequence, new AbortController().signal))
  const firsts = Promise.all(followers.map((follower) => follower.next()))
  await waitFor(() => read.mock.calls.length >= 2)
  await world.say('two')
  for (const { value } of await firsts) expect(value).toMatchObject({ sequence: sequence + 1, event: { text: 'two' } })
  expect(read.mock.calls.length).toBeLessThan(followers.length / 4)
  await Promise.all(followers.map((follower) => follower.return()))
})

test('an event stream ends at its deadline, though its source hangs and its client does not read', async () => {
  const hanging = async function* () {
    yield await new Promise(quiet)
  }
  let signal
  const response = eventStream(quiet, (own) => ((signal = own), hanging()), 1)
  await waitFor(() => signal.aborted)
  expect(await response.text()).toBe(': open\n\n')
})

test('a step runs 100 calls, 16 at once on one state, and a takeover doubts only those that began', async () => {
  const [lists, stall, told] = [[], gate(), []]
  const calls = Array.from({ length: 103 }, (_, n) => ({ callId: `c${n}`, toolName: 'act', input: { n } }))
  const execute = ({ n }, { state, setState }) => {
    lists.push(state.list)
    state.list.push('not stored')
    setState({ last: n })
    return n < 16 ? stall.opened : 'done'
  }
  const usage = { inputTokens: 1, outputTokens: 1 }
  const callModel = async ({ messages }) => {
    told.push(JSON.stringify(messages))
    const asked = told.length === 1 ? calls : []
    const content = asked.map(({ callId, ...call }) => ({ type: 'tool-call', toolCallId: callId, ...call }))
    return {
      text: asked.length ? '' : 'ok',
      calls: asked,
      usage,
      message: { role: 'assistant', content: asked.length ? content : 'ok' },
    }
  }
  // Each is an act of its own, so the unknown ones do not make the others wait for approval.
  const act = { inputSchema: z.object({ n: z.number() }), onceKey: ({ n }) => String(n), execute }
  const world = createWorld({ tools: { act } }, { callModel })
  await world.stores.state.save(idOf(), { list: [] })
  const first = world.say('go')
  await waitFor(() => lists.length >= 16)
  expect(new Set(lists).size).toBe(1)
  await world.pass(120_000, world.instance())

  const statuses = (await world.executions()).map(({ status }) => status)
  expect(statuses).toEqual([...Array(16).fill('unknown'), ...Array(84).fill('completed')])
  expect(told.at(-1).match(/one step may make 100 calls/g)).toHaveLength(3)
  expect(await world.stores.state.load(idOf())).toEqual({ list: [], last: 99 })
  stall.open()
  await first
})

test("a step's many changes to a large state write that state once", async () => {
  const calls = Array.from({ length: 40 }, (_, n) => ({ callId: `c${n}`, toolName: 'act', input: { n } }))
  const content = calls.map(({ callId, ...call }) => ({ type: 'tool-call', toolCallId: callId, ...call }))
  const usage = { inputTokens: 1, outputTokens: 1 }
  const callModel = async ({ messages }) =>
    messages.length === 1
      ? { text: '', calls, usage, message: { role: 'assistant', content } }
      : { text: 'ok', calls: [], usage, message: { role: 'assistant', content: 'ok' } }
  const act = { inputSchema: z.object({ n: z.number() }), execute: ({ n }, { setState }) => setState({ [`n${n}`]: n }) }
  const world = createWorld({ tools: { act } }, { callModel })
  const large = 'x'.repeat(2_000_000)
  await world.stores.state.save(idOf(), { large })
  const write = jest.spyOn(world.threadStorage, 'write')
  await world.say('go')
  expect(Object.keys(await world.stores.state.load(idOf()))).toHaveLength(41)
  expect(Math.floor(JSON.stringify(write.mock.calls).length / large.length)).toBe(1)
})
