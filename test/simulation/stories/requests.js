// People change, withdraw and escalate requests for a purchase, often at the same moment. The shop's books are judged.
const { z } = require('zod')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const LIMIT = 1000
const approversOf = ({ cents }) => (cents > LIMIT ? ['chief'] : ['boss', 'peer'])

function createAgent(host) {
  const buying = (options) => ({
    inputSchema: z.object({ job: z.string(), order: z.string(), cents: z.int().positive() }),
    ...{ timeoutSeconds: 3, approvers: approversOf, approvalEditable: ['order', 'cents'], ...options },
    onceKey: ({ order }) => order,
    approvalTimeoutSeconds: 2 * 86_400,
    execute: (input, { approvedBy }) =>
      host.call('tool', `buy ${input.job}`, () => host.world.on.buy(input, approvedBy), { takesMs: 200 }),
  })
  const approvalEscalation = { after: { hours: 12 }, to: ['deputy'] }
  /** It takes its time after it has looked, so an approval can get in before its result. */
  const forget = {
    inputSchema: z.object({ id: z.string() }),
    ...{ replay: 'safe', timeoutSeconds: 3 },
    async execute({ id }, { cancel }) {
      const words = cancel(id) ? 'It is cancelled.' : 'It is not open.'
      return host.call('tool', 'forget', () => words, { takesMs: 2000 })
    },
  }
  return { tools: { buy: buying({ approvalEscalation }), buyByTwo: buying({ approvalsNeeded: 2 }), forget } }
}

/** It answers `buy j1 ORDER`, `cancel_pending j1` and `forget j1`, and passes on that a request is cancelled. */
function decide({ messages }, { world }) {
  const { role, content } = messages.at(-1)
  const [verb, job, order] = messages.findLast((one) => one.role === 'user').content.split(' ')
  if (role === 'user' && verb.startsWith('buy')) return call([verb], { job, order, cents: 900 })
  if (verb !== 'cancel_pending' && verb !== 'forget') return say('Fine.')
  if (role === 'user') return call([verb], { id: world.on.idOf(job) })
  const heard = JSON.stringify(content)
  if (heard.includes('It is cancelled') && !heard.includes('too late')) world.on.cancelled(job)
  return say('Fine.')
}

class Buyers extends People {
  #jobs = new Map()
  #purchases = []
  #messages = 0
  #joined

  constructor(world) {
    super(world)
    world.on = {
      idOf: (job) => this.#jobs.get(job).executionId,
      cancelled: (job) => (this.#jobs.get(job).isWithdrawn = true),
      buy: (input, approvedBy) => this.#purchases.push({ ...input, by: approvedBy.map(({ id }) => id) }),
      send: (chat, card) => {
        const job = card.kind === 'approval' && this.#jobs.get(card.input.job)
        if (job) Object.assign(job, { executionId: card.executionId }).cards.push({ ...card, chat })
        return {}
      },
    }
  }

  say(chat, text) {
    const conversation = { channelId: 'simulation', conversationId: chat, user: { id: chat } }
    const input = { id: `m${++this.#messages}`, kind: 'message', body: { text }, user: { id: chat } }
    const submission = { ...input, threadId: threadOf(chat), conversation, address: { to: chat } }
    return this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND, caller: 'watches' }))
  }

  /** Each job has an asker of its own name. */
  async ask(tool = 'buy', order) {
    const id = `j${this.#jobs.size + 1}`
    const job = { id, tool, order: order ?? id, cards: [], approvals: [] }
    this.#jobs.set(id, job)
    await (this.#joined ??= Promise.all(['boss', 'peer', 'chief', 'deputy'].map((chat) => this.say(chat, 'hello'))))
    job.askedAt = this.time.now
    await this.say(id, `${tool} ${id} ${job.order}`)
    return job
  }

  /** Waits a while for this person's card of that revision. */
  async cardOf(job, chat, revision = 0) {
    for (let pause = SECOND; pause < HOUR; pause *= 2) {
      const card = job.cards.find((one) => one.chat === chat && (one.revision ?? 0) === revision)
      if (card) return card
      await this.time.sleep(pause)
    }
  }

  async approve(job, chat, { input, revision, card: borrowed } = {}) {
    const card = borrowed ?? (await this.cardOf(job, chat, revision))
    if (!card) return
    const approval = { ...card.input, ...input, chat }
    job.approvals.push(approval)
    const { threadId, executionId } = card
    const what = { kind: 'approval', executionId, approved: true, by: { id: chat }, input, revision: card.revision }
    await this.insist((engine) => engine.settle(threadId, what))
    approval.answeredAt = this.time.now
  }

  async withdraw(job) {
    const what = { kind: 'withdrawal', executionId: job.executionId, by: { id: job.id } }
    const { value } = (await this.insist((engine) => engine.settle(threadOf(job.id), what))) ?? {}
    if (value?.request.outcome?.decision === 'withdrawn') job.isWithdrawn = true
  }

  async hold(acts) {
    await super.hold(acts)
    await this.time.sleep(5 * DAY)
  }

  *brokenPromises() {
    const purchases = this.#purchases
    if (new Set(purchases.map(({ order }) => order)).size < purchases.length)
      yield 'Requests: an order was bought twice.'
    for (const job of this.#jobs.values()) {
      const bought = purchases.filter((one) => one.job === job.id)
      for (const text of bought.flatMap((one) => [...this.#problemsOf(job, one)])) yield `Requests: ${job.id} ${text}.`
      if (job.isOwed && bought.length === 0 && this.world.faults.length === 0)
        yield `Requests: ${job.id} was never bought.`
    }
  }

  *#problemsOf({ tool, approvals, isWithdrawn, askedAt }, bought) {
    if (isWithdrawn) yield 'was bought though its asker was told that it was withdrawn'
    const mayApprove = ({ chat, answeredAt = Infinity }) =>
      approversOf(bought).includes(chat) || (chat === 'deputy' && answeredAt > askedAt + 11 * HOUR)
    const counting = approvals.filter(
      (one) => one.cents === bought.cents && one.order === bought.order && mayApprove(one),
    )
    const people = new Set(counting.map(({ chat }) => chat).filter((chat) => bought.by.includes(chat)))
    if (people.size < (tool === 'buy' ? 1 : 2)) yield 'was bought as nobody entitled had seen it'
  }
}

const owed = async (asking) => Object.assign(await asking, { isOwed: true })

/** The approval comes at some moment during what the asker does. */
const racing = (takeBack, withinMs) => async (people) => {
  const job = await people.ask()
  if (!(await people.cardOf(job, 'boss'))) return
  const later = (act, ms) => people.time.sleep(people.world.chance.between(0, ms)).then(act)
  await Promise.all([later(() => takeBack(people, job), 20), later(() => people.approve(job, 'boss'), withinMs)])
}

const acts = {
  async lowered(people) {
    await people.approve(await owed(people.ask()), 'boss', { input: { cents: 500 } })
  },
  async raised(people) {
    const job = await owed(people.ask())
    await people.approve(job, 'boss', { input: { cents: 5000 } })
    await people.time.sleep(MINUTE)
    await people.approve(job, 'chief', { revision: 1 })
  },
  async editedAfterApproval(people) {
    const job = await people.ask('buyByTwo')
    await people.approve(job, 'peer')
    await people.approve(job, 'boss', { input: { cents: 950 } })
  },
  async staleCard(people) {
    const job = await people.ask('buyByTwo')
    const card = await people.cardOf(job, 'peer')
    await people.approve(job, 'boss', { input: { cents: 950 } })
    await people.time.sleep(MINUTE)
    await people.approve(job, 'peer', { card })
  },
  async otherOrder(people) {
    const first = await owed(people.ask())
    await people.approve(first, 'boss')
    await people.approve(await people.ask(), 'boss', { input: { order: first.order } })
  },
  async thereAndBack(people) {
    const job = await owed(people.ask('buyByTwo'))
    await people.approve(job, 'boss', { input: { order: `other ${job.id}` } })
    await people.approve(job, 'peer', { revision: 1, input: { order: job.order } })
    await people.approve(job, 'boss', { revision: 2 })
  },
  withdrawn: racing((people, job) => people.withdraw(job), 40),
  cancelled: racing((people, job) => people.say(job.id, `cancel_pending ${job.id}`), 700),
  async cancelledTooLate(people) {
    const job = await people.ask()
    if (!(await people.cardOf(job, 'boss'))) return
    await people.say(job.id, `forget ${job.id}`)
    await people.time.sleep(SECOND)
    await people.approve(job, 'boss')
  },
  async escalated(people) {
    const job = await owed(people.ask())
    await people.time.sleep(12 * HOUR)
    await people.approve(job, 'deputy')
  },
  async earlyDeputy(people) {
    const job = await people.ask()
    await people.approve(job, 'deputy', { card: await people.cardOf(job, 'boss') })
  },
}

module.exports = { People: Buyers, acts, world: { cast: { createAgent, answer: modelOf(decide) } } }
