// The agent that the crowd shares. A message is `<verb> <job>`, and a verb that names a tool has it called.
const { z } = require('zod')
const { call, modelOf, say } = require('../../world/model')
const { MINUTE } = require('../../world/timeline')

const PARTS = 3

class Coupon {}

/** Only the second edition has the tool `novel` and the type `Coupon`, and only the third a budget. */
function createAgent(host, edition) {
  const doing = (options, takesMs = 20) => ({
    ...{ inputSchema: z.object({ job: z.string() }), ...options },
    execute: ({ job }, { idempotencyKey: key }) => {
      host.world.on.effectBegins(job)
      return host
        .call('tool', job, () => host.world.on.effect({ job, key }), { hangs: true, takesMs })
        .then(() => 'done')
    },
  })
  const tools = {
    pay: doing({ timeoutSeconds: 5 }),
    switched: doing({ timeoutSeconds: 5 }),
    /** It states no timeout, and so must earn its way into the request. */
    untimed: {
      ...doing(),
      execute: (input, context) => doing({}, host.world.on.takesMs(input.job)).execute(input, context),
    },
    confirm: doing({ needsApproval: true, timeoutSeconds: 5 }),
    /** The channel refuses every card for `away`. */
    either: doing({ approvers: ['away', 'boss'] }),
    unreachable: doing({ approvers: ['away'] }),
    killer: {
      ...doing({ replay: 'safe' }),
      execute: () => host.clock.sleep(500).then(() => host.world.kill(host, 'killer')),
    },
    remind: {
      ...doing({ replay: 'safe' }),
      execute: ({ job }, { schedule }) => schedule({ inSeconds: 600, text: `${job} is due` }),
    },
    ...(edition === 1 && { novel: doing() }),
  }
  const commands = {
    '/long': (turn) => ['long', 'longer'].forEach((word) => turn.reply(`${turn.args} is ${word}`)),
    '/coupon': (turn) => {
      if (edition === 1) turn.state.coupon = new Coupon()
      turn.reply(`${turn.args} is kept`)
    },
    '/hang': (turn) => host.clock.sleep(3 * MINUTE).then(() => turn.reply(`${turn.args} is back`)),
  }
  const coupon = { is: (value) => value instanceof Coupon, encode: () => 0, decode: () => new Coupon() }
  const budget = edition === 2 ? { tokensPerUserPerDay: 5 } : undefined
  return { tools, commands, budget, types: edition === 1 ? { Coupon: coupon } : {} }
}

function decide({ messages, tools }) {
  const start = messages.findLastIndex(({ role }) => role === 'user')
  const [{ content }, ...steps] = messages.slice(start)
  const [job] = /j\d+/.exec(content)
  if (content.startsWith('[Turnkeep]')) return say(`${job} has news`)
  const [, verb] = /(\w+) j\d+/.exec(content)
  return steps.length === 0 && tools[verb] ? call([verb], { job }) : say(`${job} is answered`)
}

const answer = modelOf(decide, ({ messages }) => (String(messages.at(-1).content).includes('ponder') ? 20_000 : 300))

const partsOf = (reply) =>
  reply.text?.includes(' is long')
    ? Array.from({ length: PARTS }, (_, part) => ({ ...reply, text: `${reply.text}, part ${part + 1}` }))
    : [reply]

module.exports = { createAgent, answer, partsOf }
