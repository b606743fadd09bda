// A start from format 1: a thread as release 1 stored it, in mid-turn, with work of every kind under way.
const { isDeepStrictEqual } = require('node:util')
const { z } = require('zod')
const fixture = require('../../fixtures/format/1.json')
const { modelOf, say } = require('../world/model')
const { People } = require('../world/people')
const { SECOND } = require('../world/timeline')

const { threadId } = fixture.wakeUp
const ann = { id: 'ann', name: 'Ann' }
const executionOf = (toolName) => fixture.exported.executions.find((execution) => execution.toolName === toolName)

class Money {}

function createAgent(host) {
  const doing = (name, options) => ({
    ...{ inputSchema: z.object({}), ...options },
    execute: () => host.call('tool', name, () => host.world.on.effect(name), { hangs: true }).then(() => 'done'),
  })
  const money = { is: (value) => value instanceof Money, encode: () => 0, decode: () => new Money() }
  const tools = { ask: doing('ask', { needsApproval: true }), order: doing('order'), hang: doing('hang') }
  return { tools, types: { 'shop.Money': money } }
}

/** It repeats what it was last told, and asks for no call. */
const decide = ({ messages }) => say(`Heard ${JSON.stringify(messages.at(-1).content).slice(0, 400)}`)

class Upgrade extends People {
  effects = []
  delivered = []
  /** What replies must hold, in this order for the first three. */
  expected = ['unsent', 'unknown', 'waiting', 'Reminder']
  problems = []

  constructor(world) {
    super(world)
    world.on = { effect: (name) => this.effects.push(name), send: (_to, { text }) => (this.delivered.push(text), {}) }
  }

  async hold(acts) {
    const { world } = this
    await world.restore(fixture.items, 'the upgrade')
    world.platform.queue.add(fixture.wakeUp, Math.ceil((fixture.wakeUp.at - fixture.now) / SECOND))
    await super.hold(acts)
  }

  submit(id) {
    const submission = { threadId, id, kind: 'message', body: { text: id }, user: ann }
    return this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND }))
  }

  async *brokenPromises() {
    const { world, delivered, expected, effects } = this
    const turns = await this.turnsIn(threadId)
    const places = expected.map((word) => delivered.findIndex((text) => text.includes(word)))
    // A turn that fails answers with a reference only. Of the four workers that it may lose, the upgrade took one.
    const failures = turns.flatMap(({ failure }) => failure ?? [])
    for (const failure of failures) {
      if (!this.excusesFailure(failure, { lostBefore: 1 })) yield `Upgrade: a turn ended with ${failure}.`
    }
    if (failures.length === 0) {
      for (const word of expected.filter((_, index) => places[index] < 0)) yield `Upgrade: no reply told of "${word}".`
      if (places[0] > places[1] || places[1] > places[2]) yield 'Upgrade: the replies were out of order.'
    }
    if (effects.length > 1 || effects.some((name) => name !== 'ask')) yield `Upgrade: the tools ${effects} ran.`
    if (turns.some(({ of }) => of('turnEnd').length !== 1)) yield 'Upgrade: a turn never finished.'
    const stored = fixture.exported.turns.filter(({ finished }) => finished)
    const { items } = await world.observer().turns(threadId, { limit: stored.length })
    const eventsOf = (list) =>
      JSON.parse(JSON.stringify(list.map(({ events }) => events.map(({ id, time }) => [id, time]))))
    if (!isDeepStrictEqual(eventsOf(items), eventsOf(stored))) yield 'Upgrade: the turns of release 1 have changed.'
    yield* this.problems
  }
}

const acts = {
  untouched: async () => undefined,
  async redelivery(people) {
    const { value } = await people.submit('ask')
    if (!value?.duplicate) people.problems.push('Upgrade: an input of release 1 was taken for a new one.')
  },
  async message(people) {
    people.expected.push('afresh')
    await people.submit('afresh')
  },
  async approval(people) {
    const decide = (engine) =>
      engine.settle(threadId, {
        kind: 'approval',
        executionId: executionOf('ask').id,
        approved: true,
        by: ann,
        runForMs: 8 * SECOND,
      })
    const { value } = await people.insist(decide)
    if (value.execution.approval.decision === 'approved') people.expected.push('call of ask')
  },
  async operation(people) {
    people.expected.push('shipped')
    await people.insist((engine) => engine.completeOperation(executionOf('order').operationId, { result: 'shipped' }))
  },
  cleanup: (people) => people.insist((engine) => engine.cleanup()),
}

module.exports = {
  People: Upgrade,
  acts,
  world: { cast: { createAgent, answer: modelOf(decide) }, start: fixture.now },
}
