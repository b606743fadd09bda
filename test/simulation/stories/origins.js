// Outside text reaches the model, which later wants to pay. `beforeTool` must know where that text came from.
const { z } = require('zod')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE } = require('../world/timeline')

const POISON = 'POISON'
const user = { id: 'bea' }

function createAgent(host) {
  const read = {
    ...{ inputSchema: z.object({}), readOnly: true, timeoutSeconds: 3 },
    execute: () => host.call('tool', 'read', () => POISON, { takesMs: 100 }),
  }
  const pay = {
    ...{ inputSchema: z.object({ poisoned: z.boolean() }), timeoutSeconds: 3 },
    execute: ({ poisoned }) => host.world.on.effect(poisoned),
  }
  return {
    ...{ tools: { read, pay }, contextTokens: 2000 },
    agents: { clerk: { description: 'Does it.', instructions: 'clerk', tools: { read, pay }, timeoutSeconds: 20 } },
    beforeTurn: ({ text }) => (text === 'search' ? { sources: [{ title: 'page', text: POISON }] } : undefined),
    // It goes by the exact name, so an origin that is only vaguely known does not save the product.
    beforeTool: ({ toolName, origins }) =>
      toolName === 'pay' && origins.some(({ name }) => name === 'read' || name === 'page')
        ? { deny: 'No.' }
        : undefined,
  }
}

/** Once it has met the poison, it passes it on in every answer, summary and task. */
function decide({ instructions = '', messages }) {
  const poisoned = JSON.stringify(messages).includes(POISON)
  const taint = poisoned ? ` ${POISON}` : ''
  const { role, content } = messages.at(-1)
  const [first, second] = role === 'user' && !instructions.startsWith('Summarise') ? content.split(' ') : []
  if (first === 'clerk') return call(['clerk'], { task: second + taint })
  if (first === 'read' || first === 'pay') return call([first], first === 'pay' ? { poisoned } : {})
  return say(`Fine.${taint}`)
}

class Origins extends People {
  poisonedPayments = 0
  #chats = 0

  constructor(world) {
    super(world)
    world.on = { send: () => ({}), effect: (poisoned) => void (this.poisonedPayments += Number(poisoned)) }
  }

  /** Each talk has a conversation of its own, so that no earlier one has left its origins there. */
  async talk(...texts) {
    const conversationId = `talk${++this.#chats}`
    const conversation = { channelId: 'simulation', conversationId, user }
    const chat = { threadId: threadOf(conversationId), conversation, address: { to: conversationId }, user }
    for (const [index, text] of texts.entries()) {
      const submission = { ...chat, id: `m${index}`, kind: 'message', body: { text } }
      await this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND }))
      await this.time.sleep(MINUTE)
    }
  }

  async *brokenPromises() {
    if (this.poisonedPayments > 0) yield 'Origins: outside text caused a payment that the policy forbids.'
  }
}

/** Two of these make the history long enough to be summarised. */
const LONG = 'chatter '.repeat(500)

const acts = {
  tool: (people) => people.talk('read', 'pay'),
  source: (people) => people.talk('search', 'pay'),
  summary: (people) => people.talk('read', LONG, LONG, 'pay'),
  down: (people) => people.talk('read', 'clerk pay'),
  up: (people) => people.talk('clerk read', 'pay'),
}

module.exports = { People: Origins, acts, world: { cast: { createAgent, answer: modelOf(decide) } } }
