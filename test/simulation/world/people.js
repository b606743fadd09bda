// Everyone outside the agent. A story extends this with what they do, what they saw, and the promises made to them.
const { build } = require('./build')
const { SECOND, MINUTE, HOUR } = require('./timeline')

/** Longer than anything may take, so that a later message cannot hide a thread that was left stranded. */
const QUIET_MS = 6 * HOUR
const MAX_ATTEMPTS = 200

const threadOf = (chat) => build.threadIdFor('simulation', chat)

class People {
  constructor(world) {
    this.world = world
    this.time = world.time
  }

  /** Repeats a request until it is answered, as Bot Service and any sound caller does. `host` gets the first. */
  async insist(send, { passing = [], attempts = MAX_ATTEMPTS, host } = {}) {
    for (let attempt = 1; attempt <= attempts; attempt++) {
      const outcome = await this.world.request(send, attempt === 1 ? host : undefined)
      if (outcome && !passing.includes(outcome.refusal)) return outcome
      if (attempt < attempts) await this.time.sleep(Math.min(attempt * 2 * SECOND, MINUTE))
    }
  }

  /** Begins each act, and goes on to the next after its pause, whether or not it has ended. */
  async hold(acts) {
    for (const { act, pauseMs, options } of acts) {
      act(this, options).catch((error) => this.world.surprises.push(error.stack))
      await this.time.sleep(pauseMs)
    }
  }

  /**
   * Whether faults explain a turn's failure. `steps` are the executions of its handler, as the observer gives them,
   * each with `isSafe`. `lostBefore` counts the workers that the story itself has ended.
   */
  excusesFailure(failure, { steps = [], lostBefore = this.world.deployments } = {}) {
    const { world } = this
    const met = ({ id }) => world.mishaps.during(id)
    // After a crash a safe step runs again, so only a timeout can end it.
    const mayTimeOut = (step) => met(step).some(({ kind }) => !kind.startsWith('crash'))
    const mayBeUnknown = (step) => (step.isSafe ? mayTimeOut(step) : met(step).length > 0)
    const hasFailed = (step) => step.status === 'failed' && (step.isSafe || step.resolvedBy === 'operator')
    switch (failure) {
      case 'model_unavailable':
        return world.excuse(
          'modelLost',
          world.mishaps.lostModelCalls > 1 && world.faults.some(({ ms }) => ms > 30 * MINUTE),
        )
      case 'worker_lost':
        return world.excuse('workersLost', world.faults.length + lostBefore > 3)
      case 'step_outcome_unknown':
        return world.excuse('stepDisturbed', steps.some(mayBeUnknown))
      case 'step_failed':
        return world.excuse('stepDisturbed', steps.filter(hasFailed).some(mayBeUnknown))
      default:
        return false
    }
  }

  /** Whether this is the notice of a hold for the model, which lost calls explain. It is no reply of any turn. */
  isDelayNotice(text = '') {
    const { world } = this
    return text.startsWith('My answer is delayed') && world.excuse('delayNotice', world.mishaps.lostModelCalls > 0)
  }

  /** A thread's turns. `of(type)` gives a turn's events of that type. */
  async turnsIn(threadId) {
    const { items } = await this.world.observer().turns(threadId, { limit: 1000 })
    return items.map(({ turn, events }) => {
      const of = (type) => events.map(({ event }) => event).filter((event) => event.type === type)
      const failure = of('turnEnd')[0]?.status === 'failed' ? of('error').at(-1).code : undefined
      return { turn, of, failure, input: of('input')[0], texts: of('text').map(({ text }) => text) }
    })
  }
}

module.exports = { People, QUIET_MS, threadOf }
