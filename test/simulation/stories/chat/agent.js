// The simulated agent. A message is `<verb> <job>`, and a job names all that comes of that one message.
const { z } = require('zod')
const { SECOND, DAY } = require('../../world/timeline')

class Money {
  constructor(cents) {
    this.cents = cents
  }
}

const inputSchema = z.object({ job: z.string() })

/** The editions differ in who approves `assign`, and in what `settle` takes. */
function createAgent(host, edition = 0) {
  /** Something done to an outside system, which keeps count. */
  const effect = (name, job, { idempotencyKey: key, operationId, approvedBy }, { input, ...options } = {}) => {
    host.world.on.effectBegins({ name, job, key })
    const act = () => host.world.on.effect({ name, job, key, operationId, approvedBy, input, edition })
    return host.call('tool', `${name} ${job}`, act, { hangs: true, ...options })
  }
  const paying = (name, options, takesMs) => ({
    ...{ inputSchema, ...options },
    async execute(input, context) {
      await effect(name, input.job, context, { takesMs, input })
      context.setState({ [`paid ${context.idempotencyKey}`]: new Money(5) })
      return `${name} done`
    },
  })
  const ordering = (name) => ({
    ...{ inputSchema, timeoutSeconds: 5 },
    async execute({ job }, context) {
      await effect(name, job, context, { takesMs: SECOND })
      return context.inProgress(undefined, { dueInSeconds: 86_400 })
    },
  })

  const tools = {
    pay: paying('pay', { timeoutSeconds: 5 }, 100),
    /** Too slow for a request, and for one lease. */
    wire: paying('wire', {}, 40 * SECOND),
    /** These two pass their timeouts. The first answers in the end. */
    dawdle: paying('dawdle', { timeoutSeconds: 2 }, 90 * SECOND),
    vanish: paying('vanish', { timeoutSeconds: 2 }, 20 * DAY),
    grant: paying('grant', { approvers: ['boss'], approvalTimeoutSeconds: 3600 }, 100),
    vote: paying(
      'vote',
      { approvers: ['ann', 'boss', 'boss-in-entra', 'chief'], approvalsNeeded: 2, selfApproval: false },
      100,
    ),
    assign: paying('assign', { approvers: [['boss', 'chief'][edition]] }, 100),
    settle: paying(
      'settle',
      { needsApproval: true, inputSchema: inputSchema.extend({ [`edition${edition}`]: z.boolean().default(true) }) },
      100,
    ),
    /** Its connection breaks once the other side has acted. */
    cut: {
      ...{ inputSchema, timeoutSeconds: 5 },
      async execute({ job }, context) {
        await effect('cut', job, context)
        throw new TypeError('fetch failed', { cause: { code: 'ECONNRESET' } })
      },
    },
    order: ordering('order'),
    /** Its operation completes before the tool returns. */
    rush: ordering('rush'),
    look: {
      ...{ inputSchema, readOnly: true, timeoutSeconds: 5 },
      execute: ({ job }, context) => effect('look', job, context).then(() => 'x'.repeat(2200)),
    },
    remind: {
      ...{ inputSchema, replay: 'safe' },
      execute: ({ job }, { schedule }) => schedule({ inSeconds: 8 * 86_400, text: `reminder ${job}` }),
    },
    mail: {
      ...{ inputSchema, timeoutSeconds: 5 },
      execute: ({ job }, context) => context.getToken('mail').then(() => effect('mail', job, context)),
    },
    broken: { inputSchema, execute: () => Promise.reject(new Error('It is broken.')), readOnly: true },
  }

  const count = (turn) => {
    turn.state.count = new Money((turn.state.count?.cents ?? 0) + 1)
    turn.reply(`${turn.args} counts ${turn.state.count.cents}`)
  }
  const commands = {
    '/count': count,
    '/page': async (turn) => {
      await turn.step('look', (context) => effect('look', turn.args, context), { readOnly: true })
      await turn.step('page', (context) => effect('page', turn.args, context), { timeoutSeconds: 5 })
      await turn.step('call', (context) => effect('call', turn.args, context))
      turn.reply(`${turn.args} is paged`)
      count(turn)
    },
    '/throw': (turn) => {
      count(turn)
      throw new Error('It always throws.')
    },
    '/kill': () => host.world.kill(host, 'a killing input'),
  }

  const money = { is: (value) => value instanceof Money, encode: ({ cents }) => cents, decode: (n) => new Money(n) }
  return { tools, commands, types: { Money: money }, contextTokens: 2000 }
}

/** The steps that the handler of a job made, in any of its runs. */
const stepsOf = (job, turns, executions) =>
  executions
    .filter(({ turn }) => turns.some((one) => one.turn === turn && one.job === job && one.input.text.startsWith('/')))
    .map((step) => ({ ...step, isSafe: step.toolName === 'look' }))

module.exports = { createAgent, Money, stepsOf }
