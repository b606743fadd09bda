// Uses what release 2 added, and is run unchanged by every later build. Its side effects are lines in a file.
const { appendFileSync } = require('node:fs')
const { defineAgent, tool } = require('turnkeep')
const { z } = require('zod')

const { EFFECTS, OLDER_BUILD, RECORDING } = process.env

class Money {
  constructor(cents) {
    this.cents = cents
  }
}
const money = {
  is: (value) => value instanceof Money,
  encode: ({ cents }) => cents,
  decode: (cents) => new Money(cents),
}

/** While recording, work whose label begins with "held" is still running when its host is killed. */
async function pause(label) {
  appendFileSync(EFFECTS, `${label}\n`)
  if (RECORDING && label.startsWith('held')) await new Promise(() => {})
}
const effect = (label) => pause(label).then(() => `did ${label}`)
const labelled = (options) =>
  tool({ inputSchema: z.object({ label: z.string() }), execute: ({ label }) => effect(label), ...options })

const tools = {
  act: labelled(),
  pay: labelled({ needsApproval: true }),
  order: labelled({ execute: async ({ label }, { inProgress }) => inProgress(await effect(label)) }),
}

module.exports = defineAgent({
  instructions: 'You are under test.',
  attachments: true,
  budget: { tokensPerUserPerDay: 50_000 },
  types: OLDER_BUILD ? {} : { 'test.Money': money },
  tools: {
    ...tools,
    ...(!OLDER_BUILD && { ship: labelled({ needsApproval: true }) }),
    release: labelled({
      inputSchema: z.object({ label: z.string(), approvers: z.array(z.string()) }),
      approvers: ({ approvers }) => approvers,
      approvalsNeeded: 2,
      execute: ({ label }, { approvedBy }) => effect(`${label} by ${approvedBy.length}`),
    }),
    wire: labelled({
      async execute({ label }, { outcomeUnknown }) {
        await effect(label)
        throw outcomeUnknown('The bank answered 502.')
      },
    }),
    read: labelled({
      replay: 'safe',
      async execute({ label }, { attachments }) {
        const file = attachments.find(({ name }) => name === label)
        return `read ${Buffer.from(await file.bytes())}`
      },
    }),
    keyed: labelled({
      replay: 'safe',
      execute: ({ label }, { idempotencyKey }) => effect(`key ${idempotencyKey}`).then(() => effect(label)),
    }),
  },
  agents: { helper: defineAgent({ description: 'Helps.', instructions: 'You help.', tools }) },
  schedules: {
    digest: {
      // Four times on the day of the recording: 09:06:00, 09:06:30, 09:09:00 and 09:09:30.
      cron: '0,30 6,9 9 4 3 *',
      async run({ scheduledAt, storage, step, send }) {
        const userId = (await storage.read(['subscriber'])).get('subscriber')?.value?.userId
        if (!userId) return
        const time = new Date(scheduledAt).toISOString().slice(11, 19)
        await step('gather', () => effect(`gathered ${time}`))
        await send({ userId, text: `digest ${time}` })
        if (time === '09:06:30') await pause('held digest')
        await send({ userId, text: `footer ${time}` })
      },
    },
  },
  async afterTurn({ turn, events, usage }) {
    if (!JSON.stringify(events).includes('owed')) return
    await pause(`after turn ${turn}, with ${usage.inputTokens > 0 ? 'usage' : 'nothing'}`)
    if (RECORDING) throw new Error('The warehouse is down.')
  },
  commands: {
    async '/recover'({ step, reply }) {
      const failure = await step('reserve', async () => {
        await effect('reserved')
        throw new Error('Out of stock')
      }).catch(({ message }) => message)
      await pause('held after a failure')
      reply(`${failure}, ${await step('apologise', () => effect('apologised'))}`)
    },
    async '/loop'({ step, reply }) {
      const results = []
      for (const item of ['tea', 'milk']) results.push(await step('charge', () => effect(`charged ${item}`)))
      await pause('held after a loop')
      reply([...results, await step('receipt', () => effect('receipt'))].join(', '))
    },
    async '/quote'({ step, reply }) {
      await pause('quote begun')
      const price = await step('price', () => effect('priced').then(() => new Money(990)))
      await pause('held with a price')
      reply(`quoted ${price instanceof Money && price.cents}`)
    },
  },
})
