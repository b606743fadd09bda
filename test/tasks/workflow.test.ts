import { z } from 'zod'
import { defineAgent, workflow, type Flow } from '../../src'
import { scriptedModel, testAgent } from '../../src/testing'

const NOW = new Date('2027-03-01T09:00:00Z')
const inDays = (days: number) => new Date(+NOW + days * 86_400_000).toISOString()

function agentOf(run: (flow: Flow, input) => unknown, more = {}, version = 1) {
  const job = workflow({ inputSchema: z.any(), version, run: (input, flow) => run(flow, input) })
  return defineAgent({ workflows: { job }, ...more })
}

async function begin(run: (flow: Flow, input) => unknown, more = {}, model?) {
  const chat = testAgent(agentOf(run, more), { now: NOW, model })
  const task = await chat.tasks.start('job', {})
  return { chat, task, id: task.id, now: async () => (await chat.tasks.get(task.id))! }
}

const lost = () => Object.assign(new Error('reset'), { code: 'ECONNRESET' })

describe('a workflow', () => {
  it('runs each step once across its waits', async () => {
    const ran: string[] = []
    const { chat, task, id, now } = await begin(async (flow) => {
      const opened = await flow.step('open', () => (ran.push('open'), new Date(5)))
      const event = await flow.waitFor('delivered', { timeout: { days: 10 } })
      await flow.sleep('week', { days: 7 })
      const sent = await flow.send('tell', { userId: 'user', text: 'Done.' })
      return [opened.getTime(), event, sent.sent, flow.id, flow.version, flow.startedAt]
    })
    expect(task).toMatchObject({ workflow: 'job', status: 'waiting' })
    expect(task.waitingFor).toEqual([{ kind: 'event', name: 'delivered', until: inDays(10) }])
    expect((await chat.tasks.signal(id, 'delivered', 7)).waitingFor).toEqual([
      { kind: 'time', name: 'week', until: inDays(7) },
    ])
    expect(await chat.advance({ days: 7 })).toEqual(['Done.'])
    expect(await now()).toMatchObject({
      status: 'completed',
      result: [5, { value: 7 }, true, id, 1, NOW.toISOString()],
    })
    expect(ran).toEqual(['open'])
  })

  it('keeps early events in their order, counts the first of a name, and gives nothing at a timeout', async () => {
    const { chat, id, now } = await begin(async (flow) => {
      await flow.sleep('first', { hours: 1 })
      const first = await Promise.race([flow.waitFor('a'), flow.waitFor('b')])
      return [first, (await flow.waitFor('never', { timeout: { days: 1 } })) ?? 'nothing']
    })
    await chat.tasks.signal(id, 'b', 'b1')
    await chat.tasks.signal(id, 'b', 'b2')
    await chat.tasks.signal(id, 'a', 'a1')
    await chat.advance({ days: 2 })
    expect((await now()).result).toEqual([{ value: 'b1' }, 'nothing'])
    expect((await chat.tasks.signal(id, 'never', 1)).status).toBe('completed')
  })

  it('has the same winner of a race in every run, also once the loser has ended', async () => {
    const winners = new Set<string>()
    const { chat, id, now } = await begin(async (flow) => {
      const deep = async () => (await flow.waitFor('event'), await null, await null, 'event')
      const winner = await Promise.race([flow.sleep('timer', { days: 1 }).then(() => 'timer'), deep()])
      winners.add(winner)
      await flow.sleep('later', { days: 3 })
      return winner
    })
    await chat.tasks.signal(id, 'event')
    await chat.advance({ days: 4 })
    expect([(await now()).result, ...winners]).toEqual(['event', 'event'])
  })

  it('runs many steps at once, and waits for those that it did not await', async () => {
    let [running, most, unawaited] = [0, 0, 0]
    const { task } = await begin(async (flow) => {
      const one = async (n: number) => (
        (most = Math.max(most, ++running)),
        await new Promise(setImmediate),
        running--,
        n
      )
      const all = await Promise.all(Array.from({ length: 150 }, (_, n) => flow.step(`n ${n}`, () => one(n))))
      void flow.step('last', () => unawaited++)
      return all.reduce((sum, n) => sum + n)
    })
    expect([task.result, unawaited]).toEqual([11175, 1])
    expect(most).toBeGreaterThan(1)
    expect(most).toBeLessThanOrEqual(32)
  })

  it('tries a safe step again under one key, and throws its last error', async () => {
    const keys: string[] = []
    const { task } = await begin(async (flow) => {
      const failing = ({ idempotencyKey }) => (keys.push(idempotencyKey), Promise.reject(new RangeError('No.')))
      return flow.step('try', failing, { replay: 'safe', retries: 3 }).catch((error) => error instanceof RangeError)
    })
    expect([task.result, keys.length, new Set(keys).size]).toEqual([true, 4, 1])
  })

  it.each<[string, (flow: Flow) => Promise<unknown>, RegExp]>([
    ['a name twice', async (flow) => [await flow.step('a', () => 1), await flow.sleep('a', { days: 1 })], /used twice/],
    ['a wait in a step', (flow) => flow.step('a', () => flow.sleep('b', { days: 1 })), /inside a step/],
    ['retries of an unsafe step', (flow) => flow.step('a', () => 1, { retries: 2 }), /could repeat its effect/],
    ['a unit that does not exist', (flow) => flow.sleep('a', { weeks: 1 } as never), /takes days, hours/],
    ['an unknown sub-agent', (flow) => flow.delegate('a', { agent: 'x', task: 'y' }), /not one of "agents"/],
    [
      'too many waits',
      (flow) => Promise.all(Array.from({ length: 101 }, (_, n) => flow.waitFor(`e${n}`))),
      /100 waits/,
    ],
  ])('fails for %s, even if it catches the error', async (_, misuse, message) => {
    const { task } = await begin((flow) => misuse(flow).catch(() => 'caught'))
    expect(task).toMatchObject({ status: 'failed', error: expect.stringMatching(message) })
  })

  it("gives a sub-agent's text, or its output", async () => {
    const agents = {
      writer: { description: 'Writes.' },
      judge: { description: 'Judges.', output: z.object({ score: z.number() }) },
    }
    const { task } = await begin(
      async (flow) => [
        await flow.delegate('write', { agent: 'writer', task: 'Write.' }),
        await flow.delegate('judge', { agent: 'judge', task: 'Judge.' }),
      ],
      { agents },
      scriptedModel(['Hello.', '{"score":4}']),
    )
    expect(task.result).toEqual(['Hello.', { score: 4 }])
  })
})

describe('limits', () => {
  it('fails a task at its 10,001st step or wait, and undoes it', async () => {
    const log: string[] = []
    const refused = new Set<string>()
    const { task } = await begin(async (flow) => {
      await flow.step('1', () => 1, { undo: () => void log.push('undo') })
      await flow.sleep('2', new Date(0))
      // A step counts as soon as it is asked for, so none of these has to run.
      for (let n = 3; n <= 10_001; n++)
        flow.step(`${n}`, () => log.push('ran')).catch(({ code }) => refused.add(`${n} ${code}`))
    })
    expect(task).toMatchObject({ status: 'failed', error: expect.stringContaining('10000 steps and waits') })
    expect([[...refused], log]).toEqual([['10001 too_many_steps'], ['undo']])
  })

  it('refuses a 101st early event, but neither a repeat nor one that is waited for, and loses none', async () => {
    const { chat, id } = await begin(async (flow) => {
      await flow.waitFor('go')
      const events = await Promise.all(Array.from({ length: 100 }, (_, n) => flow.waitFor(`early ${n}`)))
      return [...events, await flow.waitFor('early 100')].map(({ value }) => value)
    })
    for (let n = 0; n < 100; n++) await chat.tasks.signal(id, `early ${n}`, n)
    await expect(chat.tasks.signal(id, 'early 100', 'refused')).rejects.toMatchObject({ code: 'inbox_full' })
    await chat.tasks.signal(id, 'early 0', 'repeat')
    expect((await chat.tasks.signal(id, 'go')).waitingFor).toMatchObject([{ name: 'early 100' }])
    expect((await chat.tasks.signal(id, 'early 100', 100)).result).toEqual([...Array(101).keys()])
  })
})

describe('undo', () => {
  const steps =
    (log: string[], flow: Flow) =>
    (name: string, effect: () => unknown = () => name) =>
      flow.step(name, effect, { undo: (result) => void log.push(`undo ${result}`) })

  it('runs newest first when the workflow throws, and passes over a step that failed', async () => {
    const log: string[] = []
    const { task } = await begin(async (flow) => {
      const step = steps(log, flow)
      await step('a')
      await step('b')
      await step('c', () => Promise.reject(new Error('No laptop.')))
    })
    expect([task.status, task.error, log]).toEqual(['failed', 'No laptop.', ['undo b', 'undo a']])
  })

  it('waits for a step that is under way at a cancellation, and begins no other', async () => {
    const log: string[] = []
    let [release, began] = [(_: string) => {}, () => {}]
    const beginning = new Promise<void>((resolve) => (began = resolve))
    const { chat, id } = await begin(async (flow) => {
      const step = steps(log, flow)
      await step('a')
      await flow.waitFor('go')
      await step('slow', () => new Promise((resolve) => ((release = resolve), began())))
      await step('after', () => log.push('after'))
    })
    const going = chat.tasks.signal(id, 'go')
    await beginning
    const cancelling = chat.tasks.cancel(id)
    while (!(await chat.tasks.get(id))?.ending) await new Promise(setImmediate)
    release('slow')
    await going
    expect([(await cancelling).status, log]).toEqual(['cancelled', ['undo slow', 'undo a']])
  })

  it('neither undoes an unknown step nor passes over it', async () => {
    const log: string[] = []
    const { chat, task, id } = await begin(async (flow) => {
      await steps(log, flow)('a')
      await steps(log, flow)('pay', () => Promise.reject(lost())).catch(() => log.push('caught'))
    })
    expect(task).toMatchObject({ status: 'needsAttention', error: expect.stringContaining('"pay" may or may not') })
    expect(await chat.tasks.cancel(id)).toMatchObject({ status: 'needsAttention', ending: 'cancelled' })
    expect((await chat.tasks.list({ status: 'needsAttention' })).tasks).toHaveLength(1)
    expect(log).toEqual([])
  })

  it('goes on after an undo that fails, and names it', async () => {
    const log: string[] = []
    const { chat, id } = await begin(async (flow) => {
      await steps(log, flow)('a')
      await flow.step('b', () => 1, { undo: () => Promise.reject(new Error('Shipped.')) })
      await flow.waitFor('never')
    })
    expect(await chat.tasks.cancel(id)).toMatchObject({
      status: 'cancelled',
      error: 'The undo of "b" failed: Shipped.',
    })
    expect(log).toEqual(['undo a'])
  })
})

describe('a new build', () => {
  const ran: string[] = []
  const build =
    (...names: string[]) =>
    async (flow: Flow) => {
      for (const name of names)
        await (name === 'wait' ? flow.waitFor(name) : flow.step(name, () => void ran.push(name)))
    }
  beforeEach(() => ran.splice(0))

  it.each<[string, object, RegExp]>([
    ['renames a step', agentOf(build('x', 'wait', 'b')), /recorded step "a".*asks for step "x"/],
    ['adds a step before a wait', agentOf(build('a', 'x', 'wait', 'b')), /recorded waitFor "wait"/],
    ['throws before it', agentOf(() => Promise.reject(new Error('Bug.'))), /recorded step "a"/],
    ['lacks the workflow', defineAgent({ instructions: '' }), /no workflow "job"/],
  ])('that %s runs nothing, until one comes that fits', async (_, misfit, difference) => {
    const { chat, id, now } = await begin(build('a', 'wait', 'b'))
    await chat.deploy(misfit)
    expect(await chat.tasks.signal(id, 'wait')).toMatchObject({
      status: 'needsAttention',
      error: expect.stringMatching(difference),
    })
    await chat.advance({ minutes: 1 })
    expect(ran).toEqual(['a'])
    await chat.deploy(agentOf(build('a', 'wait', 'b', 'c')))
    await chat.advance({ minutes: 1 })
    expect([(await now()).status, ran]).toEqual(['completed', ['a', 'b', 'c']])
  })

  it('serves old and new tasks by their version, and an older build leaves a newer task alone', async () => {
    const { chat, id } = await begin(build('a', 'wait'))
    await chat.deploy(agentOf((flow) => (flow.version < 2 ? build('a', 'wait') : build('x', 'wait'))(flow), {}, 2))
    const newer = await chat.tasks.start('job', {})
    expect((await chat.tasks.signal(id, 'wait')).status).toBe('completed')
    await chat.deploy(agentOf(build('x', 'wait')))
    expect((await chat.tasks.signal(newer.id, 'wait')).error).toMatch(/began under version 2/)
  })

  it('is not needed to cancel a task that has nothing to undo', async () => {
    const { chat, id } = await begin(build('a', 'wait'))
    await chat.deploy(defineAgent({ instructions: '' }))
    expect((await chat.tasks.cancel(id)).status).toBe('cancelled')
  })
})

describe('starting and listing', () => {
  const job = workflow({
    inputSchema: z.object({
      n: z.number(),
      on: z
        .string()
        .transform((text) => new Date(text))
        .optional(),
    }),
    run: async ({ n, on }, flow) => (n > 0 && (await flow.waitFor('go')), on?.getUTCFullYear()),
  })
  const agent = defineAgent({ workflows: { job, other: { ...job } } })

  it('begins one task for a key, and refuses bad requests', async () => {
    const { tasks } = testAgent(agent)
    const first = await tasks.start('job', { n: 0, on: '2030-05-05' }, { key: 'k' })
    expect(first.result).toBe(2030)
    expect(await tasks.start('job', { on: '2030-05-05', n: 0 }, { key: ' k ' })).toEqual(first)
    expect((await tasks.start('job', { n: 1 }, { key: 'k', owner: 'b' })).id).not.toBe(first.id)
    await expect(tasks.start('job', { n: 1 }, { key: 'k' })).rejects.toMatchObject({ code: 'idempotency_key_reused' })
    await expect(tasks.start('job', { n: 'x' })).rejects.toMatchObject({ code: 'invalid_input' })
    await expect(tasks.start('toString', {})).rejects.toMatchObject({ code: 'workflow_not_found' })
    await expect(tasks.signal('nothing', 'go')).rejects.toMatchObject({ code: 'task_not_found' })
    expect(await tasks.get('nothing')).toBeUndefined()
  })

  it('lists by status, workflow and owner, the newest first', async () => {
    const chat = testAgent(agent)
    const ids: string[] = []
    for (const [name, n, owner] of [
      ['job', 0, 'a'],
      ['job', 1, 'b'],
      ['other', 1, 'a'],
    ] as const) {
      ids.push((await chat.tasks.start(name, { n }, { owner })).id)
      await chat.advance({ seconds: 1 })
    }
    const found = async (filter: object) => (await chat.tasks.list(filter)).tasks.map(({ id }) => ids.indexOf(id))
    expect(await found({})).toEqual([2, 1, 0])
    expect(await found({ status: 'waiting', workflow: 'job' })).toEqual([1])
    expect(await found({ status: 'completed' })).toEqual([0])
    expect(await found({ owner: 'a' })).toEqual([2, 0])
    expect(await found({ cursor: (await chat.tasks.list({ limit: 2 })).cursor })).toEqual([0])
  })
})
