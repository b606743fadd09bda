import { z } from 'zod'
import { defineAgent, workflow } from '../../src'
import { checkCrashes, testAgent } from '../../src/testing'
import { ann, createWorld, DAY } from './world'

const equipment = z.object({
  laptop: z.enum(['13', '15']),
  budget: z.number().refine((euros) => euros !== 13, 'That is unlucky.'),
  start: z.date().optional(),
})

const agentOf = (options = {}, after = async (_flow) => {}) =>
  defineAgent({
    onMessage() {},
    workflows: {
      hire: workflow({
        inputSchema: z.object({}),
        async run(_input, flow) {
          const form = await flow.ask('kit', { of: [' mia ', 'max'], text: 'Which?', schema: equipment, ...options })
          await after(flow)
          return form
            ? `${form.by.id} ${form.value.laptop} ${form.value.budget} ${form.value.start?.getUTCDate()}`
            : 'nobody'
        },
      }),
    },
  })

async function started(agent = agentOf()) {
  const chat = testAgent(agent)
  const [mia, max] = [chat.as('mia'), chat.as('max')]
  const { id } = await chat.tasks.start('hire', {}, { key: 'k' })
  return { chat, mia, max, id, task: () => chat.tasks.get(id) }
}

const good = { laptop: 15, budget: '1 200,50', start: '2027-03-01' }

test('only those who were asked can answer, and the first answer counts', async () => {
  const { chat, mia, max, task } = await started()
  const [card] = mia.replies
  expect(card).toMatchObject({ type: 'form', name: 'kit', text: 'Which?', fields: ['laptop', 'budget', 'start'] })
  expect(await task()).toMatchObject({ status: 'waiting', waitingFor: [{ kind: 'person', name: 'kit' }] })
  expect((await task()).waitingFor[0].until).toBeUndefined()
  await expect(chat.answer(good, card.executionId)).rejects.toMatchObject({ code: 'not_an_approver' })
  await Promise.all([mia.answer(good, card.executionId), max.answer({ ...good, laptop: 13 }, card.executionId)])
  expect(await task()).toMatchObject({ status: 'completed', result: 'mia 15 1200.5 1' })
})

test("each wrong value is named, by the schema's own refinements too, and the form stays open", async () => {
  const { mia, task } = await started()
  await expect(mia.answer({ laptop: '17', budget: '13', colour: 'red' })).rejects.toThrow(
    /"laptop": Choose from: 13, 15\. "budget": That is unlucky\. "colour": This form has no such field/,
  )
  await mia.answer({ ...good, start: '' })
  expect((await task()).result).toBe('mia 15 1200.5 undefined')
})

test('people are reminded once, and the timeout gives nothing', async () => {
  const { mia, task } = await started(agentOf({ remindAfter: { days: 2 }, timeout: { days: 5 } }))
  expect(await mia.advance({ hours: 47 })).toEqual([])
  expect(await mia.advance({ hours: 2 })).toMatchObject([{ type: 'form' }])
  expect(await mia.advance({ days: 3 })).toEqual([])
  expect((await task()).result).toBe('nobody')
})

test('an answer stands under a later build whose schema would refuse it', async () => {
  const sleeping = (flow) => flow.sleep('week', { days: 7 })
  const { chat, mia, task } = await started(agentOf({}, sleeping))
  await mia.answer(good)
  await chat.deploy(agentOf({ schema: z.object({ desk: z.string() }) }, sleeping))
  await chat.advance({ days: 8 })
  expect((await task()).result).toBe('mia 15 1200.5 1')
})

test('someone who had no chat finds the form, and a cancelled task closes it', async () => {
  const { chat, id, task } = await started(agentOf({ of: ['new'] }))
  await expect(chat.as('new').answer({})).rejects.toThrow('required')
  await chat.tasks.cancel(id)
  await expect(chat.as('new').answer(good)).rejects.toThrow('No form is open')
  expect((await task()).status).toBe('cancelled')
})

test('a schema that no card can show fails the task by name', async () => {
  const { task } = await started(agentOf({ schema: z.object({ desk: z.object({}) }) }))
  expect(await task()).toMatchObject({
    status: 'failed',
    error: expect.stringMatching(/Form "kit": no card can show "desk"/),
  })
})

test('a form is answered once, whatever crashes', async () => {
  await checkCrashes(async () => {
    const { mia, task } = await started(agentOf({ of: ['mia'] }))
    await mia.answer(good)
    expect((await task()).result).toBe('mia 15 1200.5 1')
  })
})

test('an answer loses its race against a timer that was due before it, however late the worker is', async () => {
  const run = (_input, flow) =>
    Promise.race([
      flow.ask('kit', { of: ['ann'], text: 'Which?', schema: equipment }).then(() => 'answer'),
      flow.sleep('a day', { days: 1 }).then(() => 'timer'),
    ])
  const world = createWorld(
    { workflows: { hire: workflow({ inputSchema: z.object({}), run }) } },
    { requestsRoute: 'signedIn' },
  )
  const { id } = await world.engine.tasks.start('hire', {}, { key: 'k' })
  await world.pass()
  const [{ id: executionId }] = await world.stores.executions.list(id)
  world.skip(2 * DAY)
  await world.engine.settle(id, { kind: 'form', executionId, value: good, by: ann })
  await world.pass()
  expect((await world.engine.tasks.get(id)).result).toBe('timer')
})
