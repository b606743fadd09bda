// Threads that share hosts, and so could harm each other.
const { SECOND, MINUTE } = require('../../world/timeline')
const cast = require('./agent')
const { Crowd, AWAY, PLAIN } = require('./crowd')

const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)))
/** The first message goes to the newer build, and the second to the older. */
const rolling = (verb) => async (crowd) => {
  const { world } = crowd
  const [chat, older] = [crowd.newcomer(), world.anyHost()]
  // A host knows that it is the older by its start, which must be further back than clocks differ.
  await crowd.time.sleep(5 * SECOND)
  void world.roll(1, 45 * SECOND)
  await crowd.say(chat, verb, { host: world.hosts.at(-1) })
  await crowd.say(chat, 'chat', { host: older.awake ? older : undefined })
}

/** One turn is under way as the control is set, and another comes while it holds. */
const controlled = (control, on, off, verb) => async (crowd, options) => {
  void crowd.say(crowd.newcomer(), verb, { ...options, runForMs: 0 })
  await crowd.withControl(control, on, off, () => crowd.time.sleep(20 * SECOND).then(() => crowd.say('ann', verb)))
}

const acts = {
  neighbours: (crowd, options) => times(3, (n) => crowd.say(['ann', 'bob', 'cy'][n], n ? 'pay' : 'chat', options)),
  group: (crowd, options) =>
    times(3, (n) => crowd.say('group', n ? 'chat' : 'pay', { ...options, from: ['ann', 'bob', 'cy'][n] })),
  async proactive(crowd, options) {
    await crowd.meet('ann')
    await times(2, (n) => crowd.say('ann', 'chat', { ...options, kind: ['say', 'prompt'][n], runForMs: 0 }))
  },
  /** Nobody sends it again, whatever the answer. */
  once: (crowd) => crowd.say(crowd.newcomer(), 'chat', { attempts: 1, runForMs: 0 }),
  worker: (crowd, options) => crowd.say('bob', 'pay', { ...options, runForMs: 0 }),
  reminder: (crowd, options) => crowd.say('ann', 'remind', options),
  /** Its wake-ups, listed in the head, are due much later than the new work. */
  async besideReminder(crowd, options) {
    await crowd.say('cy', 'remind', options)
    await crowd.time.sleep(MINUTE)
    await crowd.say('cy', 'ponder', options)
  },
  parts: (crowd, options) => times(2, (n) => crowd.say('bob', n ? 'chat' : '/long', options)),
  click: (crowd, options) => crowd.say('cy', 'confirm', options),
  refusedCard: (crowd, options) => crowd.say(PLAIN, 'confirm', options),
  async refusedApprover(crowd, options) {
    await crowd.meet(AWAY, 'boss')
    await times(2, (n) => crowd.say(crowd.newcomer(), n ? 'either' : 'unreachable', options))
  },
  /** Three quick calls bring the tool into the request, where the last one overruns. */
  async provedQuick(crowd) {
    const chat = crowd.newcomer()
    for (const isSlow of [false, false, false, false, true]) {
      await crowd.say(chat, 'untimed', { isSlow })
      await crowd.time.sleep(15 * SECOND)
      await crowd.flush()
    }
  },
  pause: controlled('paused', true, false, 'pay'),
  disabledTool: controlled('disabledTools', ['switched'], [], 'switched'),
  newTool: rolling('novel'),
  newType: rolling('/coupon'),
}

const soloActs = {
  /** The first and the last are not sent again, so a crash can strand them. The one between is owed its answer. */
  async givesUp(crowd) {
    for (const attempts of [1, undefined, 1]) {
      await crowd.say('ann', 'pay', { attempts, runForMs: 0 })
      await crowd.time.sleep(5 * MINUTE)
    }
  },
  async fullInbox(crowd) {
    void crowd.say('ann', 'ponder')
    await crowd.time.sleep(SECOND)
    const host = crowd.world.anyHost()
    await times(103, () => crowd.say('ann', 'chat', { kind: 'say', host }))
    await crowd.time.sleep(20 * MINUTE)
    await crowd.say('ann', 'chat')
  },
  /** A step costs two tokens, so the fourth message is past the limit, whichever hosts took the others. */
  async budget(crowd) {
    crowd.world.deploy({ edition: 2 })
    crowd.spender = 'ann'
    for (let n = 0; n < 4; n++) {
      await crowd.say('ann', 'chat')
      await crowd.flush()
      await crowd.time.sleep(30 * SECOND)
    }
    await crowd.say('bob', 'pay')
  },
  /** On one host, as a small app has. */
  async killer(crowd) {
    crowd.world.size = 1
    await times(5, (n) => crowd.say(crowd.newcomer(), n === 2 ? 'killer' : 'ponder'))
  },
  /** The second message finds the thread in the hands of a worker on its own host. */
  async oneHost(crowd) {
    crowd.world.size = 1
    await Promise.all([crowd.say('ann', 'ponder'), crowd.time.sleep(SECOND).then(() => crowd.say('ann', 'chat'))])
  },
  async hung(crowd) {
    crowd.world.size = 1
    await times(32, () => crowd.say(crowd.newcomer(), '/hang', { runForMs: 0 }))
    await crowd.time.sleep(10 * SECOND)
    await crowd.say('ann', 'pay', { runForMs: 0 })
  },
}

module.exports = { People: Crowd, acts, soloActs, world: { cast } }
