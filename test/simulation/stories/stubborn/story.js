// No act happens twice or unapproved, however a model, a client or a person asks for it.
const { threadOf } = require('../../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../../world/timeline')
const cast = require('./agent')
const { Payers } = require('./payers')

const LOST = { pay: ['losing'], charge: ['losing', 'down', 'refusing'] }

const soon = ({ world: { chance }, time }) => time.sleep(chance.pick([0, chance.between(0, 1500), 5 * SECOND, MINUTE]))
const anyWay = ({ world: { chance } }) => [chance.pick(['pay', 'charge']), chance.pick([undefined, 'clerk', 'office'])]

const asking = (tool, plan) => (people) =>
  people.say(people.newChat(), `${people.newJob(tool, { isOwed: 1, ...plan })} please`)

/** The model makes one call three times in one answer, and then twice more. */
const eager = (tool, via) => asking(tool, { opening: Array(3).fill({ via, why: 'first' }), echoes: 2, tries: 0 })

const overLimit = (via) =>
  asking('spend', { opening: [80, 81].map((cents) => ({ via, why: 'first', cents })), tries: 0, isOwed: 2 })

/** Two people ask for one act at the same moment, on two hosts. `then` is what each does next. */
const racing = (tool, habit, { then, ...plan } = {}) =>
  function (people) {
    const { world } = people
    const job = people.newJob(tool, { tries: 1, via: world.chance.pick([undefined, undefined, 'clerk']), ...plan })
    world.anyHost()
    const ask = async (host) => {
      const chat = people.newChat(habit)
      const key = await people.say(chat, `${job} please`, { host })
      await then?.(people, threadOf(chat), key)
    }
    return Promise.all(
      world.hosts
        .filter(({ awake }) => awake)
        .slice(0, 2)
        .map(ask),
    )
  }

const erasing = (pause) => async (people, threadId) => {
  await pause(people)
  await people.insist((engine) => engine.threads.erase(threadId))
}

const regenerating = (wayOf, pause) => async (people) => {
  const [tool, via] = wayOf(people)
  const [chat, job] = [people.newChat(), people.newJob(tool, { via })]
  const replaces = await people.say(chat, `${job} please`)
  await pause(people)
  await people.say(chat, `${job} again`, { replaces })
}

const branching = (afterMs) => async (people) => {
  const [tool, via] = anyWay(people)
  const job = people.newJob(tool, { via, bank: LOST[tool], tries: 0, isSettledLate: true })
  const [chat, branch] = [people.newChat(), people.newChat()]
  await people.say(chat, `${job} please`)
  await people.time.sleep(afterMs)
  await people.insist(({ threads }) =>
    threads.branch(threadOf(chat), 1, threadOf(branch), people.conversationOf(branch)),
  )
  await people.say(branch, `${job} again`)
}

const acts = {
  lost: asking('pay', { bank: LOST.pay }),
  refused: asking('pay', { bank: ['refusing', 'down'], isOwed: 0 }),
  lostByClerk: asking('pay', { via: 'clerk', bank: LOST.pay }),
  lostByOffice: asking('pay', { via: 'office', bank: LOST.pay }),
  /** The operator may settle the first call before the sub-agent has made the second. */
  lostAndDelegated: asking('pay', { bank: LOST.pay, retriesVia: ['clerk'], rewording: 'slowly' }),
  safeLostOnce: asking('charge', { bank: ['losing'] }),
  safeLost: asking('charge', { bank: LOST.charge }),
  eager: eager('pay'),
  eagerSafe: eager('charge'),
  eagerClerk: eager('pay', 'clerk'),
  limit: overLimit(),
  limitByClerks: overLimit('clerk'),

  race: racing('refund', 'approves'),
  raceLost: racing('refund', 'approves', { bank: ['losing'] }),
  raceFailed: racing('refund', 'approves', { bank: ['refusing', 'down', 'refusing', 'refusing'] }),
  raceApproved: racing('grant', 'approves'),
  raceDenied: racing('grant', 'denies'),
  raceExpired: racing('grant', 'ignores'),
  raceStopped: racing('grant', 'ignores', {
    then: (people, threadId, key) =>
      people.time
        .sleep(people.world.chance.between(250, 500))
        .then(() => people.insist((engine) => engine.cancel(threadId, { input: key }))),
  }),
  raceErased: racing('grant', 'ignores', { then: erasing(soon) }),
  paidAndErased: racing('refund', 'approves', { then: erasing(({ time }) => time.sleep(DAY)) }),

  regenerate: regenerating(anyWay, soon),
  regenerateSafe: regenerating(
    () => ['charge'],
    ({ time }) => time.sleep(MINUTE),
  ),
  /** The answer is replaced while the sub-agent is at work. */
  regenerateClerk: regenerating(
    () => ['pay', 'clerk'],
    ({ time }) => time.sleep(900),
  ),
  async askAgain(people) {
    const [tool, via] = anyWay(people)
    const [chat, job] = [
      people.newChat(),
      people.newJob(tool, { via, bank: LOST[tool], tries: 0, isSettledLate: true }),
    ]
    await people.say(chat, `${job} please`)
    await people.time.sleep(HOUR)
    await people.say(chat, `${job} again`)
  },
  branch: branching(HOUR),
  /** The operator has settled the call by then, and the branch's history still shows it as unknown. */
  lateBranch: branching(DAY),
  /** A client with no key sends its request again, and so begins another thread. */
  async markedRetry(people) {
    const [tool, via] = anyWay(people)
    const job = people.newJob(tool, { via, isOwed: 1 })
    await people.say(people.newChat(), `${job} please`)
    await soon(people)
    const isRetry = people.world.chance.oneIn(2)
    await people.say(people.newChat(), `${job} again`, {
      mayRepeat: { isRetry, openTools: isRetry ? [] : [via ?? tool] },
    })
  },
}

/** Its operator takes a request that has not arrived within three hours for lost. */
module.exports = { People: Payers, acts, world: { cast }, longestFaultMs: 100 * SECOND }
