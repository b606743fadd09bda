// The form of the tasks story: two people are asked, are reminded, and answer at once, one by one, too late or never.
const { z } = require('zod')
const { threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR } = require('../world/timeline')

const ASKED = ['cy', 'di']
const REMIND_MS = 2 * HOUR
const TIMEOUT_MS = 5 * HOUR
/** Clocks differ, and a request takes a while. */
const SLACK_MS = 5 * SECOND

const askSize = (flow, job) =>
  flow.ask('size', {
    ...{ of: ASKED, text: job, schema: z.object({ size: z.int().positive() }) },
    ...{ remindAfter: { seconds: REMIND_MS / SECOND }, timeout: { seconds: TIMEOUT_MS / SECOND } },
  })

/** A card gets an id, by which it is edited. */
const channelOf = (host) => ({
  render: async (reply) => [{ body: reply, keepsId: reply.kind === 'approval' }],
  send: ({ to }, reply, { target }) =>
    host.call('connector', `send ${reply.text ?? reply.kind}`, () => host.world.on.send(to, reply, target)),
})

class Forms {
  /** `{ job, to, at, card }`, with the card as it was last edited. */
  #copies = []
  /** `{ job, by, size, from, to, changed }` */
  #answers = []
  /** What each run of a workflow got, and when: `{ job, by, size, at }`. */
  #heard = []
  #joined

  constructor(people) {
    Object.assign(this, { people, world: people.world, time: people.time })
  }

  onSend(to, card, target) {
    if (!card.form) return {}
    if (target) return ((this.#copies[target - 1].card = card), {})
    return { id: String(this.#copies.push({ job: card.form.text, to, at: this.time.now, card })) }
  }

  onHeard(job, form) {
    this.#heard.push({ job, by: form?.by.id, size: form?.value.size, at: this.time.now })
  }

  /** Starts a task that asks, and gives its job once a card has come. */
  async start() {
    const join = (id) => {
      const conversation = { channelId: 'simulation', conversationId: id, user: { id } }
      return this.people.insist((engine) => engine.updateAddress(threadOf(id), conversation, { to: id }))
    }
    await (this.#joined ??= Promise.all(ASKED.map(join)))
    const { job } = await this.people.start('asks')
    // If a fault leaves the step before the form unknown, the card comes only after the operator's next round.
    const until = this.time.now + 12 * HOUR
    for (let ms = SECOND; this.time.now < until && !this.#cardOf(job); ms = Math.min(2 * ms, 10 * MINUTE))
      await this.time.sleep(ms)
    return job
  }

  #cardOf = (job) => this.#copies.find((copy) => copy.job === job)?.card

  async answer(job, by, size) {
    const { threadId, executionId } = this.#cardOf(job)
    const answer = { job, by, size, from: this.time.now }
    this.#answers.push(answer)
    const what = { kind: 'form', executionId, value: { size }, by: { id: by } }
    const { value } = await this.people.insist((engine) => engine.settle(threadId, what))
    Object.assign(answer, { to: this.time.now, changed: value?.changed, isRefused: !value || Boolean(value.problems) })
  }

  *broken(job) {
    const { world } = this
    const [copies, answers, heard] = [this.#copies, this.#answers, this.#heard].map((all) =>
      all.filter((one) => one.job === job),
    )
    if (copies.length === 0 || heard.length === 0) return yield 'never asked, or never heard'
    const expiresAt = Date.parse(copies[0].card.expiresAt)
    const [{ by, size, at }] = heard
    if (heard.some((one) => one.by !== by || one.size !== size)) yield 'heard two answers to one form'

    const winner = answers.find((one) => one.by === by && one.size === size)
    const isInTime = (one) => !one.isRefused && one.to < Math.min(winner?.from ?? Infinity, expiresAt - SLACK_MS)
    if (by && !(winner && ASKED.includes(by) && size > 0)) yield 'took an answer that it had to refuse'
    if (answers.some((one) => one !== winner && (one.changed || isInTime(one)))) yield 'did not keep the first answer'
    if (winner?.from > expiresAt + SLACK_MS) yield 'took an answer after its timeout'
    if (!by && at < expiresAt - SLACK_MS) yield 'timed out early'

    const reminders = copies.filter(({ card }) => card.purpose === 'reminder')
    if (reminders.some((copy) => copy.at < expiresAt - TIMEOUT_MS + REMIND_MS - SLACK_MS)) yield 'reminded too early'
    for (const person of ASKED) {
      const own = copies.filter(({ to }) => to === person)
      if (!by && !(own.length > 1 && reminders.some(({ to }) => to === person))) yield `never reminded ${person}`
      const isRepeated = new Set(own.map(({ card }) => card.purpose)).size < own.length
      if (isRepeated && !world.excuse('repeatedDelivery', world.faults.length + world.deployments > 0))
        yield `asked ${person} twice`
    }
    const outcomes = copies.map(({ card }) => card.outcome)
    if (outcomes.some((one) => one && (one.decision !== (by ? 'answered' : 'expired') || one.by?.[0].id !== by)))
      yield 'has a card that tells of another outcome'
    if (outcomes.includes(undefined) && !world.excuse('idNeverStored', world.faults.length + world.deployments > 0))
      yield 'left a card open'
  }
}

const formActs = {
  /** A stranger and a wrong value are refused. Then both answer, at once or one after the other. */
  async form({ forms, time, world: { chance } }) {
    const job = await forms.start()
    await forms.answer(job, 'eve', 9)
    await forms.answer(job, 'cy', -1)
    await time.sleep(chance.pick([0, MINUTE, REMIND_MS, REMIND_MS + HOUR]))
    const gapMs = chance.pick([0, 10, MINUTE])
    await Promise.all([forms.answer(job, 'cy', 1), time.sleep(gapMs).then(() => forms.answer(job, 'di', 2))])
  },
  /** The answer comes just as the time runs out, or well after. */
  async lateForm({ forms, time, world: { chance } }) {
    const job = await forms.start()
    await time.sleep(TIMEOUT_MS + chance.pick([-4 * SECOND, -2 * SECOND, 0]))
    await forms.answer(job, 'di', 2)
  },
  unansweredForm: ({ forms }) => forms.start(),
}

module.exports = { askSize, channelOf, formActs, Forms }
