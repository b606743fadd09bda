// A schedule is a conversation and the faults that it meets. Its name is all that is needed to run it again:
// `tour`, `tour:<fault>@<call>`, or the number that seeds a random mix. With `d` before it, any of these is of the
// conversation in delegation.js. With `s` before a number, it is of that in stops.js.
const { Conversation } = require('./conversation')
const { delegation } = require('./delegation')
const { brokenPromises } = require('./promises')
const { Stops, stopsCast } = require('./stops')
const { SECOND, MINUTE, HOUR, DAY, createChance } = require('./timeline')
const { World } = require('./world')

/** Longer than anything may take, so that a later message cannot hide a thread that was left stranded. */
const QUIET_MS = 6 * HOUR
const STALL_MS = 70 * SECOND

const FAULTS = ['crashAfter', 'lostAnswer', 'stallBefore', 'crashBefore', 'lostRequest', 'stallAfter', 'lateRequest']

const saying = (verb) => (talk, options) => talk.say(verb, options)
/** The other edition is deployed while the request waits for its approver. */
const acrossBuilds = (verb) => async (talk, options) => {
  await talk.say(verb, options)
  await talk.time.sleep(MINUTE)
  talk.world.deploy({ edition: 1 - talk.world.edition })
}
const ACTS = {
  newApprover: acrossBuilds('assign'),
  newSchema: acrossBuilds('settle'),
  quorum: saying('vote'),
  brokenConnection: saying('cut'),
  burst: (talk) => Promise.all(['/count', 'chat', '/count'].map((verb) => talk.say(verb))),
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
  async cleanup(talk) {
    await talk.time.sleep(DAY)
    await Promise.all([talk.world.request((engine) => engine.cleanup()), talk.say('chat')])
  },
  channel: (talk) => Promise.all(['throttled', 'refused', 'chat'].map((verb) => talk.say(verb))),
  ...Object.fromEntries(
    [
      ...['wire', 'dawdle', 'vanish', 'blunder', 'grant', 'deny', 'ignore', 'order', 'rush', 'remind', 'mail'],
      ...['/page', '/throw', '/kill', 'flaky', 'filtered', 'ponder'],
    ].map((verb) => [verb, saying(verb)]),
  ),
}

/** Every act once, in an order that gives cleanup something to sweep. */
function tour(kind, call) {
  const { cleanup, ...others } = ACTS
  const acts = [...Object.values(others), cleanup].map((act) => ({ act, pauseMs: QUIET_MS }))
  return { seed: 1, acts, plan: (number) => (number === call ? { kind, ms: STALL_MS } : undefined) }
}

/** A few acts that mostly overlap, up to six faults close together, clocks that differ, and senders who give up. */
function mix(seed, choices = ACTS) {
  const { between, oneIn, pick } = createChance(seed)
  const acts = Array.from({ length: between(2, 5) }, () => ({
    act: pick(Object.values(choices)),
    pauseMs: pick([0, 0, between(0, 500), between(0, 40 * SECOND), QUIET_MS, 2 * DAY]),
    options: { attempts: oneIn(8) ? 1 : undefined, copies: oneIn(6) ? 2 : 1 },
  }))
  const faults = new Map()
  for (let left = between(1, 6), call = between(1, 20 + 15 * acts.length); left > 0; left--) {
    const kind = oneIn(12) ? 'outage' : pick(FAULTS)
    const long = kind !== 'outage' && oneIn(8)
    faults.set(call, { kind, ms: long ? pick([11 * MINUTE, DAY + HOUR]) : between(SECOND, 90 * SECOND) })
    call += pick([1, between(1, 5), between(1, 25)])
  }
  return { seed, acts, plan: (number) => faults.get(number), maxSkewMs: pick([0, 2 * SECOND]) }
}

async function hold(talk, acts) {
  await Promise.all([talk.meetApprover(), talk.say('/count')])
  await talk.time.sleep(QUIET_MS)
  for (const { act, pauseMs, options } of acts) {
    act(talk, options).catch((error) => talk.world.surprises.push(error.stack))
    await talk.time.sleep(pauseMs)
  }
  await talk.time.sleep(DAY + QUIET_MS)
  await talk.say('/count')
}

/** Its operator and its timer look in only for a few hours after the last act, so no fault lasts longer than that. */
function delegating(name, kind, call) {
  const acts = Object.values(delegation.ACTS).map((act) => ({ act, pauseMs: 2 * HOUR }))
  const setting = name.startsWith('tour') ? { ...tour(kind, call), acts } : mix(Number(name), delegation.ACTS)
  const shortened = (fault) => fault && { ...fault, ms: Math.min(fault.ms, 11 * MINUTE) }
  const brief = setting.acts.map(({ act, pauseMs }) => ({ act, pauseMs: Math.min(pauseMs, QUIET_MS) }))
  return { ...setting, acts: brief, plan: (number) => shortened(setting.plan(number)), cast: delegation }
}

async function play(talk, holding, check) {
  const { world } = talk
  const onRejection = (error) => world.surprises.push(`It would have ended the process: ${error?.stack}`)
  process.on('unhandledRejection', onRejection)
  void holding()
  const rested = await world.time.run()
  process.off('unhandledRejection', onRejection)
  const problems = rested ? await check(talk) : ['The conversation never came to rest.']
  return { world, talk, problems: [...problems, ...world.surprises] }
}

async function runSchedule(fullName, trace) {
  if (/^s\d+$/.test(fullName)) {
    const talk = new Stops(new World({ ...mix(Number(fullName.slice(1))), cast: stopsCast, trace }))
    return play(
      talk,
      () => talk.hold(),
      () => talk.brokenPromises(),
    )
  }
  const name = fullName.replace(/^d/, '')
  const delegates = name !== fullName
  const [, kind, call] = /^tour:(\w+)@(\d+)$/.exec(name) ?? []
  if (!(name === 'tour' || FAULTS.includes(kind) || /^\d+$/.test(name)))
    throw new Error(`No schedule is named ${name}.`)
  const { acts, ...setting } = delegates
    ? delegating(name, kind, Number(call))
    : name.startsWith('tour')
      ? tour(kind, Number(call))
      : mix(Number(name))
  const world = new World({ ...setting, trace })
  const talk = delegates ? new delegation.Delegation(world) : new Conversation(world)
  if (delegates) return play(talk, () => talk.hold(acts), delegation.brokenPromises)
  return play(talk, () => hold(talk, acts), brokenPromises)
}

/** A full run has every fault at each call of the tour. A quick one has one at every fourth call, each kind in turn. */
async function tourSchedules({ quick }) {
  const { calls } = (await runSchedule('tour')).world
  function kindsAt(index) {
    if (!quick) return FAULTS
    return index % 4 === 0 ? [FAULTS[index % FAULTS.length]] : []
  }
  return ['tour', ...calls.flatMap((_, index) => kindsAt(index).map((kind) => `tour:${kind}@${index + 1}`))]
}

/** Its tour with every fault at each call or, if quick, with one at every eighth. Then the mixes. */
async function delegationSchedules({ quick, mixes = quick ? 100 : 10_000 }) {
  const { calls } = (await runSchedule('dtour')).world
  const kindsAt = (index) => (quick ? (index % 8 === 0 ? [FAULTS[index % FAULTS.length]] : []) : FAULTS)
  const tours = calls.flatMap((_, index) => kindsAt(index).map((kind) => `dtour:${kind}@${index + 1}`))
  return ['dtour', ...tours, ...Array.from({ length: Number(mixes) }, (_, index) => `d${index + 1}`)]
}

module.exports = { delegationSchedules, runSchedule, tourSchedules }
