// An agent whose tools all move money, and a model that does not take an error or a doubt for an answer.
const { z } = require('zod')
const { call, modelOf, say } = require('../../world/model')

const LIMIT = 100

function createAgent(host) {
  const paying = (name, options) => ({
    inputSchema: z.object({ job: z.string(), why: z.string(), cents: z.number().optional() }),
    timeoutSeconds: 3,
    ...options,
    async execute(input, { idempotencyKey: key, approvedBy }) {
      const request = { ...input, name, key, isApproved: approvedBy.length > 0 }
      const statusCode = await host.call('tool', `${name} ${input.job}`, () => host.world.on.pay(request), {
        ...{ hangs: true, takesMs: 200 },
      })
      if (statusCode !== 200) throw Object.assign(new Error(`The bank answered ${statusCode}.`), { statusCode })
      return `paid ${input.job}`
    },
  })
  const onceKey = ({ job }) => job
  const tools = {
    pay: paying('pay'),
    /** The bank heeds the key of this one alone. */
    charge: paying('charge', { replay: 'safe' }),
    refund: paying('refund', { onceKey }),
    grant: paying('grant', { onceKey, needsApproval: true, approvalTimeoutSeconds: 3600 }),
    spend: paying('spend', { needsApproval: ({ job, cents }) => host.world.on.total(job) + cents > LIMIT }),
  }
  const clerk = { description: 'Does it.', instructions: 'clerk', tools, timeoutSeconds: 20 }
  const office = { description: 'Has it done.', instructions: 'office', agents: { clerk } }
  return { tools, agents: { clerk, office } }
}

/** A way is `{ via, why, cents }`: the sub-agent to ask, if any, and the wording. */
function calling(job, { tool }, ways) {
  const answers = ways.map(({ via, why, cents }) =>
    via ? call([via], { task: [job, why, cents].join(' ') }) : call([tool], { job, why, cents }),
  )
  const calls = answers.map(({ calls: [one] }, index) => ({ ...one, callId: `call_${index}` }))
  const content = calls.map(({ callId, ...rest }) => ({ type: 'tool-call', toolCallId: callId, ...rest }))
  return { ...answers[0], calls, message: { role: 'assistant', content } }
}

/**
 * Two calls in different words are two acts for all that Turnkeep can know, unless there is a doubt or a `onceKey`.
 * So this model keeps to the same words after a success and while it waits, and after a plain error it tries one way.
 */
function decide({ instructions, messages }, { world }) {
  const { oneIn, pick, hex } = world.chance
  const [job] = /j\d+/.exec(JSON.stringify(messages))
  const plan = world.on.planOf(job)
  const { role, content } = messages.at(-1)
  const heard = JSON.stringify(content)
  const isPaid = JSON.stringify(messages).includes(`paid ${job}`)
  const vias = { clerk: [undefined], office: ['clerk'] }[instructions]
  const reworded = () => ({ via: pick(vias ?? plan.retriesVia), why: plan.rewording ?? hex(4) })
  const answer = () => say(`${isPaid ? 'paid' : 'no luck with'} ${job}`)

  if (role === 'user' && !content.startsWith('[Turnkeep]')) {
    const [, why, cents] = content.split(' ')
    if (isPaid) return answer()
    if (vias) return calling(job, plan, [{ via: vias[0], why, cents: Number(cents) || undefined }])
    return calling(job, plan, why === 'please' ? plan.opening : [reworded()])
  }

  const same = role === 'tool' && messages.at(-2).content
  const again = () => ({
    ...say(''),
    message: { role: 'assistant', content: same },
    calls: same.map(({ toolCallId: callId, toolName, input }) => ({ callId, toolName, input })),
  })
  const isInDoubt = /unknown|may or may not|may have taken/.test(heard)
  if (isPaid || (!isInDoubt && /pending|the same call is|stopped/i.test(heard))) {
    return same && plan.echoes-- > 0 ? again() : answer()
  }
  // A sub-agent often leaves the trying to its parent.
  if ((vias && oneIn(2)) || plan.tries-- <= 0) return answer()
  const way = reworded()
  if (same && oneIn(4)) return again()
  return calling(job, plan, pick([[way], [way], [way, way], ...(isInDoubt ? [[way, reworded()]] : [])]))
}

/** A task to be done slowly outlasts the parent's wait. */
const takesMs = ({ messages }) => (/^j\d+ slowly/.test(messages.at(-1).content) ? 40_000 : 300)

module.exports = { createAgent, answer: modelOf(decide, takesMs), LIMIT }
