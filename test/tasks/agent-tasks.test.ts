import { z } from 'zod'
import { defineAgent, tool, workflow } from '../../src'
import { checkCrashes, scriptedModel, testAgent } from '../../src/testing'

const report = ({ messages }) => {
  const { role, content } = messages.at(-1)
  return role === 'tool' ? `Now ${content[0].output.value.status ?? content[0].output.value}.` : undefined
}
const textOf = ({ messages }) => JSON.stringify(messages.at(-1).content)
const asking = (name: string) =>
  scriptedModel((prompt) => report(prompt) ?? (prompt.text === 'Go.' ? { tool: name, input: {} } : textOf(prompt)))

function ordering(log: string[] = []) {
  const order = workflow({
    description: 'Orders a laptop.',
    inputSchema: z.object({}),
    async run(_, flow) {
      await flow.step('order', () => void log.push('order'), { undo: () => void log.push('undo') })
      return `laptop ${(await flow.waitFor('delivered')).value} for ${flow.user?.id}`
    },
  })
  return defineAgent({ workflows: { order }, tools: { buy: { ...order, needsApproval: true } } })
}

describe('a workflow as a tool', () => {
  it('begins after its approval, lets the chat go on, and brings its result back', async () => {
    const chat = testAgent(ordering(), { model: asking('buy') })
    await chat.say('Go.')
    expect((await chat.tasks.list()).tasks).toEqual([])
    await chat.approve()
    const [task] = (await chat.tasks.list()).tasks
    expect(task).toMatchObject({ workflow: 'order', status: 'waiting', user: { id: 'user' } })
    expect(await chat.say('Hello')).toHaveLength(1)
    await chat.advance({ days: 30 })
    await chat.tasks.signal(task!.id, 'delivered', 15)
    expect(chat.replies.at(-1)).toContain('laptop 15 for user')
    expect(await chat.executions()).toMatchObject([{ status: 'completed', childThreadId: task!.id }])
  })

  it('tells the chat of a cancellation once the work is undone', async () => {
    const log: string[] = []
    const chat = testAgent(ordering(log), { model: asking('buy') })
    await chat.say('Go.')
    await chat.approve()
    await chat.tasks.cancel((await chat.tasks.list()).tasks[0]!.id)
    expect([log, chat.replies.at(-1)]).toEqual([['order', 'undo'], expect.stringContaining('was cancelled')])
  })

  it('is cancelled by "cancel_pending", but in a group only for the person who asked for it', async () => {
    const log: string[] = []
    const model = scriptedModel(({ text, messages }) => {
      const { role, content } = messages.at(-1)
      if (role === 'tool') return JSON.stringify(content[0].output.value)
      const [, name, id] = /(buy|list_pending|cancel_pending) ?(\S*)$/.exec(text) ?? []
      return name ? { tool: name, input: id ? { id } : {} } : text
    })
    const { workflows } = ordering(log)
    const chat = testAgent(defineAgent({ workflows, tools: { buy: workflows.order } }), { model })
    const [ann, bob] = ['ann', 'bob'].map((id) => chat.as(id, { group: 'team' }))
    const statuses = async () =>
      Object.fromEntries((await chat.tasks.list()).tasks.map(({ user, status }) => [user.id, status]))
    await ann.say('buy')
    // The model has these tools only while the speaker has something open.
    await bob.say('buy')
    const [anns, bobs] = [await ann.say('list_pending'), await bob.say('list_pending')].map(([text]) =>
      JSON.parse(text),
    )
    expect([anns, bobs]).toMatchObject([[{ kind: 'task', toolName: 'buy' }], [{ kind: 'task', toolName: 'buy' }]])

    expect(await bob.say(`cancel_pending ${anns[0].id}`)).toEqual([expect.stringContaining('Nothing was cancelled')])
    expect([await statuses(), log]).toEqual([{ ann: 'waiting', bob: 'waiting' }, ['order', 'order']])

    expect(await ann.say(`cancel_pending ${anns[0].id}`)).toEqual([
      expect.stringContaining('told to stop'),
      expect.stringContaining('was cancelled'),
    ])
    expect([await statuses(), log]).toEqual([{ ann: 'cancelled', bob: 'waiting' }, ['order', 'order', 'undo']])
  })

  it('must be one of "workflows"', () => {
    expect(() => defineAgent({ tools: ordering().tools })).toThrow(/list it in "workflows" too/)
  })
})

describe('a task with a prompt', () => {
  function shipping() {
    const operations: string[] = []
    const ship = tool({
      inputSchema: z.object({}),
      execute: (_, context) => (operations.push(context.operationId), context.inProgress()),
    })
    const tools = { ship, pay: { ...ship, needsApproval: true } }
    return { operations, chatFor: (name: string) => testAgent(defineAgent({ tools }), { model: asking(name) }) }
  }

  it('ends only when its operation has', async () => {
    const { operations, chatFor } = shipping()
    const chat = chatFor('ship')
    const task = await chat.tasks.prompt('Go.')
    expect(task).toMatchObject({ status: 'waiting', waitingFor: [{ kind: 'event', name: 'ship' }] })
    await chat.complete(operations[0]!, { result: 'parcel 7' })
    expect(await chat.tasks.get(task.id)).toMatchObject({
      status: 'completed',
      result: expect.stringContaining('parcel 7'),
    })
  })

  it('withdraws an approval when it is cancelled, but waits for an operation', async () => {
    const { operations, chatFor } = shipping()
    const [paying, sending] = [chatFor('pay'), chatFor('ship')]
    const asked = await paying.tasks.prompt('Go.')
    expect(asked.waitingFor).toMatchObject([{ kind: 'person', name: 'pay' }])
    expect((await paying.tasks.cancel(asked.id)).status).toBe('cancelled')

    const { id } = await sending.tasks.prompt('Go.')
    expect(await sending.tasks.cancel(id)).toMatchObject({ status: 'waiting', ending: 'cancelled' })
    await sending.complete(operations[0]!, { result: 'sent' })
    expect((await sending.tasks.get(id))!.status).toBe('cancelled')
  })

  describe('and a reminder', () => {
    const remind = tool({
      inputSchema: z.object({ inSeconds: z.number().default(3600) }),
      execute: ({ inSeconds }, { schedule }) => schedule({ inSeconds, prompt: 'Look again.' }),
    })
    const chatWith = (later) =>
      testAgent(defineAgent({ tools: { remind } }), {
        model: scriptedModel(
          (prompt) => report(prompt) ?? (prompt.text === 'Go.' ? { tool: 'remind', input: {} } : later),
        ),
      })

    it('ends only when that has had its turn', async () => {
      const chat = chatWith('It has come.')
      const task = await chat.tasks.prompt('Go.')
      expect(task).toMatchObject({
        status: 'waiting',
        waitingFor: [{ kind: 'time', name: 'reminder', until: expect.any(String) }],
      })
      await chat.advance({ hours: 2 })
      expect(await chat.tasks.get(task.id)).toMatchObject({ status: 'completed', result: 'It has come.' })
    })

    it('withdraws it when it is cancelled', async () => {
      const chat = chatWith('It has come.')
      const { id } = await chat.tasks.prompt('Go.')
      expect(await chat.tasks.cancel(id)).toMatchObject({ status: 'cancelled', waitingFor: [] })
    })

    it.each([3600, 0])('withdraws one in %i s when it fails, so that nothing runs after its end', async (inSeconds) => {
      let asked = 0
      const model = scriptedModel(({ text }) => {
        if (asked++ === 0) return { tool: 'remind', input: { inSeconds } }
        return text.includes('Look again.') ? 'It has come.' : { status: 401 }
      })
      const chat = testAgent(defineAgent({ tools: { remind } }), { model })
      expect((await chat.tasks.prompt('Go.')).status).toBe('failed')
      const before = asked
      await chat.advance({ hours: 2 })
      expect(asked).toBe(before)
    })
  })

  it('fails if its turn does', async () => {
    const chat = testAgent(defineAgent({}), { model: scriptedModel(() => ({ status: 401 })) })
    expect((await chat.tasks.prompt('Go.')).status).toBe('failed')
  })
})

describe('checkCrashes', () => {
  const scenario = (usesKey: boolean) => async () => {
    const orders = new Set<unknown>()
    const job = workflow({
      inputSchema: z.object({}),
      async run(_, flow) {
        await flow.sleep('a day', { days: 1 })
        await flow.step('order', ({ idempotencyKey }) => void orders.add(usesKey ? idempotencyKey : {}), {
          replay: 'safe',
        })
      },
    })
    const chat = testAgent(defineAgent({ workflows: { job } }))
    const { id } = await chat.tasks.start('job', {})
    await chat.advance({ days: 1, minutes: 1 })
    expect([(await chat.tasks.get(id))!.status, orders.size]).toEqual(['completed', 1])
  }

  it('passes a sound workflow, and finds a safe step that ignores its key', async () => {
    await checkCrashes(scenario(true))
    await expect(checkCrashes(scenario(false))).rejects.toThrow(/"order" is marked replay: 'safe'/)
  }, 60_000)

  it('restarts the app at a wait', async () => {
    let restarts = 0
    for (let point = 1; point < 60 && restarts === 0; point++) {
      restarts += await checkCrashes(scenario(true), { only: `restart@${point}` }).then(
        ({ cases }) => cases,
        (error) => (error.code === 'invalid_test' ? 0 : Promise.reject(error)),
      )
    }
    expect(restarts).toBe(1)
  }, 60_000)
})
