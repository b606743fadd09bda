// One conversation that uses all that a turn can do, under the first seven promises of docs/guarantees.md.
const { QUIET_MS } = require('../../world/people')
const { SECOND, MINUTE, DAY } = require('../../world/timeline')
const { createAgent } = require('./agent')
const { Conversation } = require('./conversation')
const { answer } = require('./model')
const { brokenPromises } = require('./promises')

const saying = (verb) => (talk, options) => talk.say(verb, options)
/** The other edition is deployed while the request waits for its approver. */
const acrossBuilds = (verb) => async (talk, options) => {
  await talk.say(verb, options)
  await talk.time.sleep(MINUTE)
  talk.world.deploy({ edition: 1 - talk.world.edition })
}
const acts = {
  newApprover: acrossBuilds('assign'),
  newSchema: acrossBuilds('settle'),
  quorum: saying('vote'),
  brokenConnection: saying('cut'),
  burst: (talk) => Promise.all(['/count', 'chat', '/count'].map((verb) => talk.say(verb))),
  /** A host that stands still in the first turn comes back during another. */
  async backlog(talk) {
    const behind = () => Promise.all(['ponder', 'ponder', 'ponder'].map((verb) => talk.say(verb)))
    await Promise.all([talk.say('charge'), talk.time.sleep(100).then(behind)])
  },
  async redelivery(talk) {
    const again = await talk.say('pay', { copies: 2 })
    await talk.time.sleep(MINUTE)
    await again()
  },
  wait: (talk) => talk.say('chat', { waits: true, copies: 2 }),
  async rollback(talk) {
    talk.world.deploy({ hasTypes: false })
    void talk.say('/count')
    await talk.time.sleep(90 * SECOND)
    talk.world.deploy({ hasTypes: true })
  },
  channel: (talk) => Promise.all(['throttled', 'refused', 'chat'].map((verb) => talk.say(verb))),
  ...Object.fromEntries(
    [
      ...['wire', 'dawdle', 'vanish', 'blunder', 'grant', 'deny', 'ignore', 'order', 'rush', 'remind', 'mail'],
      ...['/page', '/throw', '/kill', 'flaky', 'filtered', 'ponder'],
    ].map((verb) => [verb, saying(verb)]),
  ),
  /** Last, so that in the tour of them all it has something to sweep. */
  async cleanup(talk) {
    await talk.time.sleep(DAY)
    await Promise.all([talk.world.request((engine) => engine.cleanup()), talk.say('chat')])
  },
}

const soloActs = {
  /** Its sender stops waiting while the turn before it runs, so it is withdrawn, and sent again. */
  waitInLine: (talk) =>
    Promise.all([talk.say('ponder'), talk.time.sleep(SECOND).then(() => talk.say('chat', { waits: true }))]),
}

class Chat extends Conversation {
  async hold(acts) {
    await Promise.all([this.meetApprover(), this.say('/count')])
    await this.time.sleep(QUIET_MS)
    await super.hold(acts)
    await this.time.sleep(DAY + QUIET_MS)
    await this.say('/count')
  }

  brokenPromises() {
    return brokenPromises(this)
  }
}

module.exports = { People: Chat, acts, soloActs, toursAll: true, world: { cast: { createAgent, answer } } }
