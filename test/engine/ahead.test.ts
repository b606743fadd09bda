import { z } from 'zod'
import { inputKey } from '../../src/record/names'
import { StorageServiceError } from '../../src/storage/errors'
import { waitFor } from '../support/wait-for'
import { createWorld, gate, idOf, watched } from './world'

const usage = { inputTokens: 100, outputTokens: 10 }
const lookUp = { inputSchema: z.object({}), timeoutSeconds: 1 }

/** The model calls `toolName` and then answers. The write of the head that `holds` picks waits for `release`. */
function heldWorld(toolName, holds) {
  const [reached, released, answered, ran] = [gate(), gate(), gate(), gate()]
  const seen = { prompts: [], runs: 0, shown: [] }
  const execute = (_input, { operationId }) => (seen.runs++, ran.open(operationId), 'It is found.')
  const callModel = async ({ messages, onChunk }) => {
    seen.prompts.push(messages)
    if (messages.at(-1).role !== 'tool') {
      const content = [{ type: 'tool-call', toolCallId: 'c', toolName, input: {} }]
      return { message: { role: 'assistant', content }, text: '', calls: [{ callId: 'c', toolName, input: {} }], usage }
    }
    const text = `Answer ${seen.prompts.length}.`
    onChunk(text)
    setImmediate(answered.open)
    return { message: { role: 'assistant', content: text }, text, calls: [], usage }
  }
  const tools = { act: { ...lookUp, execute }, read: { ...lookUp, execute, readOnly: true } }
  const world = createWorld({ tools }, { callModel })
  const write = world.threadStorage.write.bind(world.threadStorage)
  let heads = 0
  jest.spyOn(world.threadStorage, 'write').mockImplementation(async (changes, options) => {
    if (Object.keys(changes)[0].startsWith('heads/') && ++heads === holds) await (reached.open(), released.opened)
    return write(changes, options)
  })
  const turn = watched(world.engine, world.submission('go', { id: 'm1' }), ({ liveText }) => {
    if (liveText) seen.shown.push(liveText)
  })
  return {
    world,
    seen,
    turn,
    reached: reached.opened,
    release: released.open,
    answered: answered.opened,
    ran: ran.opened,
  }
}

const INTENT = 2
const RESULT = 3

async function tokensOf({ engine }) {
  await engine.controls.flush()
  const [{ inputTokens }] = await engine.controls.usage.report({ from: '2000-01-01', to: '2999-01-01', by: 'model' })
  return inputTokens
}

describe.each([
  ['the result of an effect', 'act', RESULT],
  ['the intent of a readOnly call', 'read', INTENT],
])('an answer that was asked for beside the commit of %s', (_name, toolName, commit) => {
  test('is shown once that commit stands, though a message has come meanwhile', async () => {
    const { world, seen, turn, release, answered } = heldWorld(toolName, commit)
    await answered
    await world.say('/unknown', { engine: world.instance(), runForMs: 0 })
    expect(seen.shown).toEqual([])
    release()
    expect((await turn).replies).toMatchObject([{ text: 'Answer 2.' }])
    expect(seen.prompts.filter((messages) => messages.length === 3)).toHaveLength(1)
  })

  test.each([
    ['a stop', (other) => other.cancel(idOf(), { input: inputKey('m1'), by: 'user' })],
    ['an erasure', (other) => other.threads.erase(idOf())],
    ['a takeover', async (other, world) => (world.skip(31_000), await world.pass(0, other))],
  ])('is dropped after %s on another instance, and its tokens count', async (_what, interfere) => {
    const { world, seen, turn, release, answered } = heldWorld(toolName, commit)
    await answered
    await interfere(world.instance(), world)
    release()
    const ended = await turn.catch(() => undefined)
    expect(JSON.stringify([ended, seen.shown, world.sent, await world.history()])).not.toContain('Answer 2.')
    expect(await tokensOf(world)).toBe(200)
  })
})

test('an effect does not begin beside its intent', async () => {
  const { seen, turn, reached, release } = heldWorld('act', INTENT)
  await reached
  await new Promise(setImmediate)
  expect(seen.runs).toBe(0)
  release()
  await turn
  expect(seen.runs).toBe(1)
})

test('the model is asked again if the history was replaced before the commit', async () => {
  const { world, seen, turn, release, answered } = heldWorld('act', RESULT)
  await answered
  await world.stores.messages.replaceHistory(idOf(), [{ role: 'user', content: 'A new past.' }])
  release()
  expect((await turn).replies).toMatchObject([{ text: 'Answer 3.' }])
  expect(seen.prompts[2][0].content).toBe('A new past.')
  expect([seen.runs, await tokensOf(world)]).toEqual([1, 300])
})

test('a readOnly call whose intent was never stored does not store its result late', async () => {
  const { world, turn, release, ran } = heldWorld('read', INTENT)
  await ran

  const down = () => (world.skip(31_000), Promise.reject(new StorageServiceError('storage_failed', 'It is down.')))
  const read = jest.spyOn(world.threadStorage, 'read')
  await world.say('next', { engine: world.instance(), runForMs: 0 })
  read.mockImplementation(down)
  release()
  await waitFor(() => world.logs.some(({ event }) => event === 'run.interrupted'), 'the end of the run')
  expect(world.logs.map(({ event }) => event)).not.toContain('result.lost')
  read.mockRestore()
  await world.pass(60_000)
  expect((await turn).status).toBe('completed')
})

test("an operation's outcome counts though it overtakes the intent of its readOnly call", async () => {
  const { world, turn, release, ran } = heldWorld('read', INTENT)
  const operationId = await ran
  const reporting = world.instance().completeOperation(operationId, { result: 'Called back.' })
  const refused = reporting.catch(() => undefined)
  await new Promise(setImmediate)
  release()
  await Promise.all([turn, refused])
  // The tool's own result may have been stored first.
  expect((await reporting).execution).toMatchObject({ operationId })
})
