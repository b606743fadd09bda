// Tasks that another agent hands over: what a conversation keeps of them, and what they cost.
import { workflow } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { z } from 'zod'
import { erasePerson } from '../../src/threads/people/personal-data'
import { allKeys, ann, createWorld, DAY, dump, gate } from '../engine/world'
import { echoScript, startModelServer } from '../support/model-server'
import { waitFor } from '../support/wait-for'

let model
beforeAll(async () => (model = await startModelServer((request) => script(request))))
afterAll(() => model.stop())

/** "twice" makes two calls with effects, one after the other, and "unanswerable" meets an outage. */
function script(request) {
  if (request.userText === 'unanswerable') return { status: 503 }
  const results = request.messages.filter(({ role }) => role === 'tool').length
  const isTwice = request.userText === 'twice' && results < 2
  return isTwice ? { toolCalls: [{ name: 'pay', input: { job: `part ${results}` } }] } : echoScript(request)
}

async function served() {
  const [held, begun, written, storage] = [gate(), [], [], new MemoryStorage()]
  const write = storage.write.bind(storage)
  storage.write = (items, options) => (written.push(...Object.keys(items)), write(items, options))
  const pay = {
    inputSchema: z.object({ job: z.string() }),
    async execute({ job }, { setState }) {
      begun.push(job)
      if (job === 'held') await held.opened
      setState({ [job]: true })
      return 'paid'
    },
  }
  const commands = {
    '/paid': (turn) => turn.reply(Object.keys(turn.state).sort().join() || 'nothing'),
    '/state': (turn) => turn.reply(JSON.stringify(turn.state)),
    '/drop': (turn) => void delete turn.state[turn.text.split(' ').at(-1)],
    '/mark': (turn) => void (turn.state[turn.text.split(' ').at(-1)] = true),
  }
  const size = {
    ...{ inputSchema: z.object({}), readOnly: true },
    execute: async (_input, { attachments }) => (await attachments[0].bytes()).length,
  }
  const hire = workflow({
    ...{ description: 'Pays, and fails an hour later.', inputSchema: z.object({}) },
    async run(_input, flow) {
      await flow.step('pay', () => void begun.push('hire'))
      await flow.sleep('wait', { hours: 1 })
      throw new Error('It fails.')
    },
  })
  const set = {
    inputSchema: z.object({ field: z.string(), value: z.unknown() }),
    execute: ({ field, value }, { setState }) => setState({ [field]: value }),
  }
  const tools = { pay, set, size, hire, ask: { ...pay, needsApproval: true } }
  const world = createWorld({ tools, commands, workflows: { hire } }, { model, storage })
  const tasks = await world.engine.delegation({ owner: 'caller' })
  let count = 0
  const send = (text, more = {}, runForMs = 600_000) =>
    tasks.send({ key: `key ${count++}`, text, conversation: 'talk', ...more }, runForMs)
  const finish = async (receipt) => (await receipt.worked, tasks.get(receipt.threadId))
  const ask = async (text, more?) => finish(await send(text, more))
  return { world, tasks, storage, written, held, begun, send, finish, ask }
}

const heard = () => JSON.stringify(model.requests.at(-1).messages.filter(({ role }) => role === 'user'))

test('a task that is in the middle of a turn is told to the next, and its state is not lost', async () => {
  const { ask, send, finish, held, begun } = await served()
  await ask('hello')
  const paying = await send('pay {"job":"held"}')
  await waitFor(() => begun.length > 0, 'the payment')
  await ask('meanwhile')
  const told = heard()
  held.open()
  await finish(paying)
  expect([(await ask('/paid')).reply, told]).toEqual(['held', expect.stringMatching(/worked on separately.*held/)])
})

test('a workflow that has failed after paying needs approval to run again, also in a task that follows another', async () => {
  const { world, ask, begun } = await served()
  await ask('hire {}')
  await world.pass(60_000)
  await ask('meanwhile')
  await world.pass(2 * 3_600_000)
  await ask('hire {}')
  await world.pass(60_000)
  expect(begun).toEqual(['hire'])
})

test('a conversation keeps the state of each of many tasks that were sent at once', async () => {
  const { ask } = await served()
  const jobs = Array.from({ length: 45 }, (_, n) => `job${n}`)
  await Promise.all(jobs.map((job) => ask(`/mark ${job}`)))
  for (let again = 0; again < 2; again++) expect((await ask('/paid')).reply).toBe(jobs.sort().join())
  await ask('and now?')
  expect(heard().match(/worked on separately/g)).toHaveLength(jobs.length - 1)
})

test('a further message does not hide the answer to the first', async () => {
  const { world, tasks, send } = await served()
  const { threadId: taskId } = await send('the job', {}, 0)
  await send('thanks', { taskId }, 0)
  await world.pass()
  const task = await tasks.get(taskId)
  expect([task.reply, await tasks.products(task)]).toEqual(['Echo: thanks', [{ kind: 'reply', text: 'Echo: the job' }]])
})

test('a repeat with other spaces around it, or other line ends, is the same task', async () => {
  const { ask } = await served()
  const task = await ask('one\ntwo', { key: 'same' })
  expect(await ask(' one\r\ntwo\r\n', { key: ' same ' })).toEqual(task)
  await expect(ask('one two', { key: 'same' })).rejects.toThrow(task.id)
})

test("a conversation's file is stored once, outlasts cleanup, and goes with the task that brought it", async () => {
  const { world, storage, ask } = await served()
  const bytes = Buffer.from('month,total\n'.repeat(1000))
  const data = bytes.toString('base64')
  const first = await ask('first', { files: [{ type: 'file', mediaType: 'text/csv', filename: 'a.csv', data }] })
  for (const text of ['second', 'third']) await ask(text)
  expect(JSON.stringify(await dump(storage)).split(data)).toHaveLength(2)

  for (let day = 0; day < 2; day++) await (world.skip(40 * DAY), world.engine.cleanup())
  const askAnew = async (text) => {
    const tasks = await world.instance().delegation({ owner: 'caller' })
    const { worked, threadId } = await tasks.send({ key: text, text, conversation: 'talk' }, 600_000)
    return worked.then(() => tasks.get(threadId))
  }
  const last = await askAnew('size {}')
  expect([last.reply, heard()]).toEqual([`Result: ${bytes.length}`, expect.stringContaining('month,total')])
  await world.engine.threads.branch(last.id, 1, 'copy', { channelId: 'test', conversationId: 'copy' })

  await world.engine.threads.erase(first.id)
  expect((await askAnew('size { }')).reply).toMatch(/erased/)
  expect([heard().includes('a.csv'), heard().includes('month,total')]).toEqual([true, false])
  expect(JSON.stringify(await dump(storage)).split(data)).toHaveLength(2)
})

test('an instance that has read a shared file does not show it once its task has been erased', async () => {
  const { world, ask } = await served()
  const data = Buffer.from('month,total\n'.repeat(1000)).toString('base64')
  const first = await ask('first', { files: [{ type: 'file', mediaType: 'text/csv', filename: 'a.csv', data }] })
  await ask('second')
  await world.instance().threads.erase(first.id)
  await ask('third')
  expect([heard().includes('a.csv'), heard().includes('month,total')]).toEqual([true, false])
})

describe.each(['task', 'branch'])('a %s that has read the history before its person is erased', (kind) => {
  it.each(['during', 'after'])('keeps no copy if it is stored %s the erasure', async (when) => {
    const { world, storage } = await served()
    const tasks = await world.engine.delegation({ owner: 'ann', user: ann })
    const send = async (key) => {
      const { worked, threadId } = await tasks.send({ key, text: key, conversation: 'talk' }, 600_000)
      return worked.then(() => threadId)
    }
    const first = await send('a secret')
    const [hasRead, mayStore, write] = [gate(), gate(), storage.write]
    let [copying, copyWrites] = [undefined, 0]
    storage.write = async (items, options) => {
      const head = Object.keys(items).find((key) => key.startsWith('heads/'))
      if (head && !head.includes(first) && copyWrites++ === 0) await (hasRead.open(), mayStore.opened)
      if (head?.includes(first) && when === 'during') await (mayStore.open(), copying)
      return write(items, options)
    }
    const copy = { channelId: 'test', conversationId: 'copy', user: ann }
    copying = (kind === 'task' ? send('next') : world.engine.threads.branch(first, 1, 'copy', copy)).catch((error) =>
      expect(error.code).toBe('thread_erased'),
    )
    await hasRead.opened
    const { threads, controls } = world.instance()
    await erasePerson({ ...world, threads, usage: controls.usage }, 'ann', () => undefined)
    await (mayStore.open(), copying)
    expect(JSON.stringify(await dump(storage)).includes('a secret')).toBe(false)
  })
})

test('each index entry is written once, and a turn lists itself once for all its effects', async () => {
  const { ask, written, begun, storage } = await served()
  await ask('twice')
  const entries = written.filter((key) => key.startsWith('index/'))
  expect([begun.length, entries]).toEqual([2, [...new Set(entries)]])
  expect(entries.filter((key) => key.startsWith('index/conversation/'))).toHaveLength(1)
  expect(await allKeys(storage, 'index/conversation/')).toEqual([])
})

test('a cancel that crosses an approval keeps the call from running', async () => {
  const { world, tasks, ask, begun } = await served()
  const { id } = await ask('ask {"job":"late"}')
  const [{ id: executionId }] = await world.stores.executions.list(id)
  await world.engine.settle(id, {
    kind: 'approval',
    executionId,
    approved: true,
    by: { operator: { actor: 'operator' } },
  })
  await tasks.cancel(id)
  await world.pass()
  expect([await tasks.get(id), begun]).toMatchObject([{ state: 'cancelled', acted: [] }, []])
})

test('a task that an outage has made fail is not offered to operators to run again, since its caller may', async () => {
  const { world, tasks, send } = await served()
  const { threadId } = await send('unanswerable', {}, 0)
  await world.pass()
  world.skip(2 * DAY)
  await world.pass()
  expect((await tasks.get(threadId)).state).toBe('failed')
  expect((await world.engine.threads.attention()).items).toEqual([])
})

describe('tasks that change one field side by side', () => {
  const set = (field, value) => `set ${JSON.stringify({ field, value })}`
  const clashes = () => heard().match(/both changed[^.]*/g) ?? []

  /** The task stays open, so it can be told to change the state after later tasks have begun. */
  async function talk() {
    const rig = await served()
    let opened = 0
    async function open() {
      const { id: taskId } = await rig.ask(`ask {"job":"open ${opened++}"}`)
      return (text) => (rig.world.skip(1000), rig.ask(text, { taskId }))
    }
    return { ...rig, open, state: async () => JSON.parse((await rig.ask('/state')).reply) }
  }

  it.each([
    [0, 1, 2],
    [0, 2, 1],
    [1, 0, 2],
    [1, 2, 0],
    [2, 0, 1],
    [2, 1, 0],
  ])('keep the last change, and say so once (in the order %i, %i, %i)', async (...order) => {
    const { world, ask, open, state } = await talk()
    await ask(set('city', 'Oslo'))
    const tasks = [await open(), await open(), await open()]
    for (const n of order) await tasks[n](set('city', `city ${n}`))
    // A later turn that changes something else does not make the task's earlier change the last.
    await tasks[order[0]](set('other', 1))
    expect(await state()).toEqual({ city: `city ${order[2]}`, other: 1 })
    await ask('and now?')
    expect(clashes()).toEqual([expect.stringMatching(/: \\"city\\"$/)])
    expect(world.logs.filter(({ event }) => event === 'state.overwritten')).toHaveLength(1)
  })

  it.each([
    ['a removal', '/drop city', {}],
    ['the same value', set('city', 'Rome'), { city: 'Rome' }],
  ])('count %s as a change', async (_, last, expected) => {
    const { ask, open, state } = await talk()
    await ask(set('city', 'Oslo'))
    const [older, newer] = [await open(), await open()]
    await older(set('city', 'Rome'))
    await newer(last)
    expect(await state()).toEqual(expected)
    await ask('and now?')
    expect(clashes()).toHaveLength(1)
  })

  it('keep the change of each once their checkpoints have expired', async () => {
    const { world, ask, open, state } = await talk()
    await ask(set('city', 'Oslo'))
    const [older, newer] = [await open(), await open()]
    await older(set('city', 'Rome'))
    await newer(set('other', 1))
    await world.pass(32 * 86_400_000)
    await world.engine.cleanup()
    expect(await state()).toEqual({ city: 'Rome', other: 1 })
    await ask('and now?')
    expect(clashes()).toEqual([])
  })

  it('have lost nothing if one had seen the change of the other', async () => {
    const { ask, open, state } = await talk()
    const older = await open()
    await older(set('city', 'Oslo'))
    const newer = await open()
    await newer(set('city', 'Rome'))
    await older(set('other', 1))
    expect(await state()).toEqual({ city: 'Rome', other: 1 })
    await ask('and now?')
    expect(clashes()).toEqual([])
  })
})
