import { randomUUID } from 'node:crypto'
import { openai } from '@ai-sdk/openai'
import { tool as aiTool, jsonSchema } from 'ai'
import { z } from 'zod'
import { callChecker } from '../../src/engine/tools/open-calls'
import { startModelServer } from '../support/model-server'
import { ann, createWorld, DAY, idOf } from './world'

let model
beforeAll(async () => void (model = await startModelServer()))
afterAll(() => model.stop())

const operator = { operator: { actor: 'operator' } }
const told = () => model.requests.at(-1).last.text
const person = (id) => ({ id, name: id, aadObjectId: randomUUID() })
const [bo, cy, di] = ['bo', 'cy', 'di'].map(person)
const finance = idOf('finance')
const inFinance = (user) => ({ ...user, memberOf: [finance] })
const dollars = z.object({ dollars: z.number() })

/** Asks for a refund on a build with these options, in a world where everyone has a chat with the bot. */
async function asked(options, input = { dollars: 80 }, where = {}) {
  const runs = []
  const execute = (value, { approvedBy }) => runs.push({ value, by: approvedBy.map(({ id }) => id) })
  const build = (more) => ({ tools: more && { refund: { inputSchema: dollars, execute, ...more } } })
  const world = createWorld(build(options), { model })
  const join = (conversationId, fields) =>
    world.engine.updateAddress(
      idOf(conversationId),
      { channelId: 'test', conversationId, ...fields },
      { to: conversationId },
    )
  for (const user of [bo, cy, di]) await join(user.id, { user })
  await join('finance', { isGroup: true })
  await world.pass()
  await world.say(`refund ${JSON.stringify(input)}`, where)
  const [{ id }] = await world.executions()
  let [engine, agent] = [world.engine, build(options)]
  return {
    ...{ world, runs },
    deploy: (more) => void (engine = world.instance((agent = build(more)))),
    problems: async () =>
      (await callChecker({ ...world, agent, leaseSeconds: 30 })(idOf())).map(({ problem }) => problem),
    execution: async () => (await world.executions())[0],
    pass: (ms) => world.pass(ms, engine),
    cardsTo: () => world.cards().map(({ to }) => to),
    async click(by, approved = true) {
      const { changed } = await engine.settle(idOf(), { kind: 'approval', executionId: id, approved, by })
      await world.pass(0, engine)
      return changed
    },
  }
}
const notTheirs = { code: 'not_an_approver' }
const needing = (inputSchema) => ({ needsApproval: true, inputSchema })
const scaled = (factor) => z.object({ dollars: z.number().transform((n) => n * factor) })
const plainSchema = (name, type = 'number') => jsonSchema({ type: 'object', properties: { [name]: { type } } })
const dated = (fields) => z.object({ on: z.string().default('2026-01-01').pipe(z.coerce.date()), ...fields })

describe('an approval that comes back to another build', () => {
  test.each([
    ['a renamed field', dollars, z.object({ cents: z.number() }), /no longer takes "dollars"/],
    ['a renamed, optional field', dollars, z.object({ cents: z.number().optional() }), /another value for "dollars"/],
    ['another type', dollars, z.object({ dollars: z.string() }), /expected string/],
    ['a lower limit', dollars, z.object({ dollars: z.number().refine((n) => n < 50, 'Too much') }), /Too much/],
    ['a new default', dollars, dollars.extend({ fee: z.number().default(5) }), /another value for "fee"/],
    ['another transform', scaled(100), scaled(1000), /another value for "dollars"/],
    ['a plain schema with another field', plainSchema('dollars'), plainSchema('cents'), /no longer takes "dollars"/],
    ['a plain schema with another type', plainSchema('dollars'), plainSchema('dollars', 'string'), /expected string/],
    ['a change beside a Date', dated(dollars.shape), dated(scaled(2).shape), /another value for "dollars"/],
    ['no such tool', dollars, undefined, /no longer exists/],
  ])('does not run with %s, and check, the user and the model say why', async (_name, before, after, why) => {
    const { world, runs, deploy, click, pass, problems, execution } = await asked(needing(before))
    expect(await problems()).toEqual([])
    deploy(after && needing(after))
    expect(await problems()).toEqual([expect.stringMatching(why)])
    await click(ann)
    // A call whose tool is gone first waits for a build that has it.
    if (!after) await pass(3_600_000)
    expect(runs).toEqual([])
    expect(await execution()).toMatchObject({ status: 'failed', error: expect.stringMatching(why) })
    expect(told().replaceAll('\\"', '"')).toMatch(why)
    expect(world.texts().at(-1)).toMatch(/^refund did not run\./)
    expect(world.texts().at(-1)).toMatch(why)
  })

  let skipped = 0
  const today = () => new Date(Date.now() + skipped).toISOString().slice(0, 10)
  test.each([
    ['a new optional field', dollars, dollars.extend({ note: z.string().optional() })],
    ['a transform, once', scaled(100)],
    ['a transform that renames', dollars.transform(({ dollars }) => ({ cents: dollars * 100 }))],
    ['an id that the schema makes up', dollars.extend({ id: z.string().default(randomUUID) })],
    ["yesterday's date", dollars.extend({ on: z.string().default(today) })],
    ['a time that is worked out from a field', z.object({ dollars: z.number().transform((n) => Date.now() + n) })],
    ['a field that a plain schema never had', plainSchema('cents')],
  ])('runs the value that was shown, with %s', async (_name, before, after = before) => {
    const { world, runs, deploy, click } = await asked(needing(before))
    deploy(needing(after))
    skipped += DAY
    await click(ann)
    expect(runs).toEqual([{ value: world.cards()[0].input, by: ['ann'] }])
  })

  test('asks the new approver, and the old one has no more say', async () => {
    const { runs, deploy, click, cardsTo, problems, world } = await asked({ approvers: ['bo'] })
    deploy({ approvers: ['bo', 'di'] })
    expect(await problems()).toEqual([])
    deploy({ approvers: () => ['cy'] })
    expect(await problems()).toEqual([expect.stringContaining('Who must approve it has changed')])
    await click(bo)
    expect({ runs, cards: cardsTo() }).toEqual({ runs: [], cards: ['bo', 'cy'] })
    expect(told()).toMatch(/has not run/)
    await expect(click(bo)).rejects.toMatchObject(notTheirs)
    await click(cy)
    expect(runs).toEqual([{ value: { dollars: 80 }, by: ['cy'] }])
    const decisions = (await world.events()).filter(({ type }) => type === 'approval')
    expect(decisions.map(({ decision, user }) => `${decision} ${user.id}`).join()).toBe(
      'requested ann,approved bo,requested ann,approved cy',
    )
  })

  test.each([
    ['a quorum', { approvers: ['bo'] }, bo, { approvers: ['bo', 'cy'], approvalsNeeded: 2 }, 'cy', cy, ['bo', 'cy']],
    [
      'no self-approval',
      { needsApproval: true },
      ann,
      { approvers: ['ann', 'bo'], selfApproval: false },
      'bo',
      bo,
      ['bo'],
    ],
    ['a group', { approvers: ['bo'] }, bo, { approvalThread: finance }, 'finance', inFinance(di), ['di']],
    ['the asker', { approvers: ['bo'] }, bo, { needsApproval: true }, 'chat', ann, ['ann']],
  ])('asks again when the build wants %s', async (_name, before, first, after, card, second, by) => {
    const { runs, deploy, click, cardsTo, problems } = await asked(before)
    deploy(after)
    expect(await problems()).toHaveLength(1)
    await click(first)
    expect({ runs, cards: cardsTo().slice(1) }).toEqual({ runs: [], cards: [card] })
    await click(second)
    expect(runs).toMatchObject([{ by }])
  })

  test.each([
    ['cannot be reached', { approvers: ['nobody'] }, /no approver could be reached/],
    [
      'cannot be found',
      { approvers: () => Promise.reject(new Error('Directory down')) },
      /^refund did not run. Something went wrong. Reference: \S+$/,
    ],
    ['are misspelt', { approver: ['bo'] }, /Something went wrong/],
  ])('does not run if the new approvers %s', async (_name, after, why) => {
    const { world, runs, deploy, click } = await asked({ approvers: ['bo'] })
    deploy(after)
    await click(bo)
    expect({ runs, said: world.texts().at(-1) }).toEqual({ runs: [], said: expect.stringMatching(why) })
  })

  test("an operator's retry that no longer fits leaves the call unknown", async () => {
    const execute = (_input, { outcomeUnknown }) => outcomeUnknown('502')
    const { world, runs, execution } = await asked({ execute })
    await world.engine.settle(idOf(), {
      kind: 'call',
      executionId: (await execution()).id,
      resolution: { retry: true },
    })
    const refund = { inputSchema: z.object({ cents: z.number() }), execute: () => runs.push('ran') }
    await world.pass(0, world.instance({ tools: { refund } }))
    expect({ runs, ...(await execution()) }).toMatchObject({
      runs: [],
      status: 'unknown',
      error: expect.stringContaining('not run again'),
    })
  })
})

describe('a quorum', () => {
  const twoOfThree = { approvers: ['bo', bo.aadObjectId.toUpperCase(), 'cy', 'di'], approvalsNeeded: 2 }

  test('counts a person once under any of their ids, and no operator', async () => {
    const { world, runs, click, cardsTo, execution } = await asked({
      ...twoOfThree,
      approvalSummary: ({ dollars }) => `Refund $${dollars}`,
    })
    expect(cardsTo()).toEqual(['bo', 'cy', 'di'])
    const card = { summary: 'Refund $80', input: { dollars: 80 }, approvalsNeeded: 2, approvalsGiven: 0 }
    expect(world.cards()[0]).toMatchObject(card)
    expect(await click({ id: 'bo' })).toBe(true)
    for (const again of [
      bo,
      { id: 'bo-on-phone', aadObjectId: bo.aadObjectId.toUpperCase() },
      { id: bo.aadObjectId },
    ]) {
      expect(await click(again)).toBe(false)
    }
    await expect(click(operator)).rejects.toMatchObject(notTheirs)
    expect(await execution()).toMatchObject({ status: 'awaitingApproval', approval: { approvedBy: [{ id: 'bo' }] } })
    expect(await Promise.all([click(cy), click(di)])).toEqual([true, false])
    expect(runs).toEqual([{ value: { dollars: 80 }, by: ['bo', 'cy'] }])
  })

  test.each([cy, bo, operator])('is ended by one denial: %j', async (denier) => {
    const { runs, click, execution } = await asked(twoOfThree)
    await click(bo)
    await click(denier, false)
    expect(await click(di)).toBe(false)
    expect({ runs, ...(await execution()) }).toMatchObject({ runs: [], status: 'denied' })
  })

  test('expires half way', async () => {
    const { world, runs, click, execution } = await asked(twoOfThree)
    await click(bo)
    await world.pass(DAY + 1000)
    expect(await click(cy)).toBe(false)
    expect({ runs, ...(await execution()) }).toMatchObject({ runs: [], approval: { decision: 'expired' } })
  })

  test('fails once too few cards can be delivered', async () => {
    const { world, execution } = await asked(twoOfThree)
    world.beforeSend = ({ kind }, { to }) => {
      if (kind === 'approval' && to !== 'bo') throw new Error('down')
    }
    await world.say('refund {"dollars":1}')
    await world.pass(3_600_000)
    expect([(await execution()).status, (await world.executions())[1].status]).toEqual(['awaitingApproval', 'failed'])
  })

  test.each([
    [{ approvers: ['bo', bo.aadObjectId], approvalsNeeded: 2 }, /only 1 of the 2/],
    [{ approvers: ['ann'], selfApproval: false }, /the person who asked does not count/],
    [{ selfApproval: false }, /too few people/],
    [{ approvalsNeeded: 2 }, /too few people/],
    [{ approvalThread: idOf('nowhere') }, /not a conversation/],
    [{ approvalThread: () => undefined }, /not a conversation/],
  ])('that could never be met fails at once: %j', async (options, why) => {
    const { runs, cardsTo } = await asked(options)
    expect({ runs, cards: cardsTo(), told: told() }).toEqual({ runs: [], cards: [], told: expect.stringMatching(why) })
  })
})

test('without self-approval the asker gets no card and cannot approve, under any id', async () => {
  const asker = { ...ann, aadObjectId: randomUUID() }
  const options = { approvers: ['ann', asker.aadObjectId, 'bo'], selfApproval: false }
  const { runs, click, cardsTo } = await asked(options, undefined, { user: asker })
  expect(cardsTo()).toEqual(['bo'])
  for (const self of [ann, { id: 'other', aadObjectId: asker.aadObjectId }, operator]) {
    await expect(click(self)).rejects.toMatchObject(notTheirs)
  }
  await click(bo)
  expect(runs).toMatchObject([{ by: ['bo'] }])
})

test("a group's members decide, or those of them who are listed", async () => {
  const open = await asked({ approvalThread: () => ` ${finance}\n`, approvalsNeeded: 2, selfApproval: false })
  expect(open.cardsTo()).toEqual(['finance'])
  for (const outsider of [bo, { ...bo, memberOf: [idOf('bo')] }, inFinance(ann), operator]) {
    await expect(open.click(outsider)).rejects.toMatchObject(notTheirs)
  }
  await open.click(inFinance(bo))
  await open.click(inFinance(cy))
  expect(open.runs).toMatchObject([{ by: ['bo', 'cy'] }])

  const listed = await asked({ approvalThread: finance, approvers: ['cy'] })
  for (const other of [inFinance(bo), cy]) await expect(listed.click(other)).rejects.toMatchObject(notTheirs)
  await listed.click(inFinance(cy))
  expect({ runs: listed.runs, cards: listed.cardsTo() }).toMatchObject({ runs: [{ by: ['cy'] }], cards: ['finance'] })
})

test('in a group, and with nobody named, its other members decide', async () => {
  const { runs, click, cardsTo } = await asked({ selfApproval: false }, undefined, {
    isGroup: true,
    user: { id: 'ann' },
  })
  expect(cardsTo()).toEqual(['chat'])
  await expect(click({ ...ann, memberOf: [idOf()] })).rejects.toMatchObject(notTheirs)
  await click({ ...bo, memberOf: [idOf()] })
  expect(runs).toMatchObject([{ by: ['bo'] }])
})

test('a tool with a misspelt approval option never runs, and the error names the right one', async () => {
  const execute = jest.fn()
  await createWorld({ tools: { pay: { inputSchema: dollars, requireApproval: true, execute } } }, { model }).say(
    'pay {"dollars":1}',
  )
  expect(execute).not.toHaveBeenCalled()
  expect(told()).toContain('"needsApproval"')
})

test("an AI SDK tool's needsApproval gets what the SDK gives it, beside a provider's tool", async () => {
  const needsApproval = jest.fn(() => false)
  const pay = { ...aiTool({ inputSchema: dollars, needsApproval, execute: () => 'paid' }), replay: 'safe' }
  const world = createWorld({ tools: { pay, search: openai.tools.webSearch({}) } }, { model })
  await world.say('pay {"dollars":1}')
  const messages = [{ role: 'user', content: 'pay {"dollars":1}' }]
  expect(needsApproval.mock.calls).toMatchObject([[{ dollars: 1 }, { toolCallId: 'call_0', messages, user: ann }]])
  expect(world.texts()).toEqual(['Result: paid'])
})
