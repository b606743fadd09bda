// Round trips in series are counted on a virtual clock, as the time that a delay of storage adds to a reply.
import { defineAgent } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { z } from 'zod'
import { createEngine } from '../../src/engine/engine'
import { Host } from '../../src/testing/virtual/host'
import { Timeline } from '../../src/testing/virtual/timeline'
import { createWorld, idOf, watched } from '../engine/world'

const MODEL_MS = 300
const TRIP_MS = 20
const lookUp = { inputSchema: z.object({ step: z.number() }), execute: () => 'Found. '.repeat(50), timeoutSeconds: 1 }
const agent = defineAgent({ tools: { act: lookUp, read: { ...lookUp, readOnly: true } } })

function createRig() {
  const time = new Timeline(Date.UTC(2026, 0))
  const storage = new MemoryStorage({ now: () => time.now })
  let seen

  /** A message is a tool's name, the number of steps that call it, and then any words. */
  async function callModel({ messages, onChunk }) {
    const start = messages.findLastIndex(({ role }) => role === 'user')
    const [toolName, steps] = messages[start].content.split(' ')
    const step = (messages.length - 1 - start) / 2
    const usage = { inputTokens: 1, outputTokens: 1 }
    await time.sleep(MODEL_MS)
    if (step < Number(steps)) {
      const content = [{ type: 'tool-call', toolCallId: `c${step}`, toolName, input: { step } }]
      const calls = [{ callId: `c${step}`, toolName, input: { step } }]
      return { message: { role: 'assistant', content }, text: '', calls, usage }
    }
    const text = `${time.now} ${'An answer. '.repeat(36)}`
    onChunk(text)
    return { message: { role: 'assistant', content: text }, text, calls: [], usage }
  }

  function instance() {
    const faultAt = (_host, _service, what) => void seen.calls.push(what)
    const host = new Host({ time, faultAt, latencyMs: () => TRIP_MS / 2, lossNoticedMs: 0 }, 'host')
    const idle = () => undefined
    const engine = createEngine({
      ...{ agent, callModel, clock: host.clock, log: idle, leaseSeconds: 30, threadStorage: host.reach(storage) },
      queue: { send: () => time.sleep(TRIP_MS) },
      channel: {
        render: async (reply) => [{ body: reply }],
        send: async () => ((seen.replyAt = time.now), {}),
        live: async () => ({ update: () => (seen.wordAt ??= time.now), hold: idle, resume: idle, close: idle }),
      },
    })
    return async (toolName = 'none', steps = 0) => {
      // By then the controls must be read again, which is done beside the first write.
      time.now += 60_000
      seen = { calls: [] }
      const sentAt = time.now
      const body = { text: `${toolName} ${steps} ${sentAt} ${'A question. '.repeat(32)}` }
      const conversation = { channelId: 'test', conversationId: 'chat' }
      const submission = { threadId: idOf(), kind: 'message', body, conversation, address: {} }
      await Promise.all([engine.submit(submission, { runForMs: 8000 }), time.run()])
      const tripsUntil = (at) => (at - sentAt - (steps + 1) * MODEL_MS) / TRIP_MS
      const reads = seen.calls.filter((what) => what.startsWith('read') && what !== 'read controls').length
      return { reply: tripsUntil(seen.replyAt), firstWord: tripsUntil(seen.wordAt), reads }
    }
  }
  return instance
}

async function times(count, work) {
  const results = []
  while (results.length < count) results.push(await work(results.length))
  return results
}

test.each([
  ['a plain turn', 'none', 0, 2],
  ['three tools with effects', 'act', 3, 5],
  ['three readOnly tools', 'read', 3, 2],
])('the reply to %s waits for its round trips', async (_name, toolName, steps, trips) => {
  const say = createRig()()
  await say()
  // Only some turns seal the logs.
  const turns = await times(9, () => say(toolName, steps))
  expect(turns).toMatchObject(Array(9).fill({ reply: trips, reads: 0 }))
})

test('at turn 200, only the accepting write stands before the first streamed word', async () => {
  const say = createRig()()
  const turns = await times(202, () => say())
  expect(turns.slice(-6)).toMatchObject(Array(6).fill({ firstWord: 1, reads: 0 }))
})

test.each([1, 7])('a reply waits for three round trips after another instance ran %i turns', async (count) => {
  const instance = createRig()
  const [one, other] = [instance(), instance()]
  const round = async () => (await times(count, () => other()), one())
  await round()
  expect(await times(9, round)).toMatchObject(Array(9).fill({ reply: 3 }))
})

test('an instance that has met no other needs a fourth round trip, once', async () => {
  const instance = createRig()
  const [one, other] = [instance(), instance()]
  await one()
  expect(await times(3, async () => (await other(), (await one()).reply))).toEqual([4, 3, 3])
})

test.each([
  ['a key holder', undefined, false],
  ['a person with a long name', { id: 'oid', aadObjectId: 'oid', name: "Mary-Ann van der O'Brien" }, false],
  ['a person who has nothing stored', { id: 'oid', aadObjectId: 'oid', name: 'Ann Lee' }, true],
])('a stateless call of 5 KB by %s makes at most seven writes', async (_who, user, temporary) => {
  const usage = { inputTokens: 1, outputTokens: 1 }
  const callModel = async () => ({ message: { role: 'assistant', content: 'Yes.' }, text: 'Yes.', calls: [], usage })
  const world = createWorld({}, { callModel })
  const spies = ['write', 'delete'].map((method) => jest.spyOn(world.threadStorage, method))
  const conversation = { channelId: 'responses', conversationId: 'chat', user, temporary }
  const submission = {
    threadId: idOf(),
    kind: 'message',
    body: { text: 'Why?', messages: [{ role: 'user', content: 'Why? '.repeat(1000) }] },
    user,
    conversation,
  }
  expect(await watched(world.engine, submission, () => undefined)).toMatchObject({ status: 'completed' })
  await world.pass(60_000)
  const keys = spies.flatMap(({ mock }) => mock.calls.flatMap(([changes]) => Object.keys(changes)))
  expect(keys.length).toBeGreaterThanOrEqual(4)
  expect(keys.length).toBeLessThanOrEqual(7)
})
