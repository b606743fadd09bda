// A schedule is some acts of a story and the faults that they meet. Its name is all that is needed to run it again:
// `<story>:<act>`, `<story>:<act>:<fault>@<call>`, or `<story>:<number>` for a random mix.
// A tour's chance is seeded by the number of its call, unless its name ends with another seed, as in `/2`.
const { stories } = require('./stories')
const { QUIET_MS } = require('./world/people')
const { SECOND, MINUTE, HOUR, DAY, createChance } = require('./world/timeline')
const { World } = require('./world/world')

/** How long each lasts in a tour: a stall outlasts a lease, and an outage a wake-up's five attempts. */
const FAULTS = {
  ...{ crashAfter: 0, lostAnswer: 0, stallBefore: 70 * SECOND, outage: 100 * SECOND },
  ...{ crashBefore: 0, lostRequest: 0, stallAfter: 70 * SECOND, lateRequest: 70 * SECOND },
}

/** One act, or with `all` each in turn, and one fault. */
function tour({ acts, soloActs }, name, kind, call, seed) {
  const chosen = name === 'all' ? Object.values(acts) : [{ ...acts, ...soloActs }[name]]
  const plan = (number) => (number === call ? { kind, ms: FAULTS[kind] } : undefined)
  return { seed: seed || call || 1, plan, acts: chosen.map((act) => ({ act, pauseMs: QUIET_MS })) }
}

/** A few acts that mostly overlap, up to six faults close together, clocks that differ, and senders who give up. */
function mix({ acts: choices, longestFaultMs = Infinity }, seed) {
  const { between, oneIn, pick } = createChance(seed)
  const acts = Array.from({ length: between(2, 5) }, () => ({
    act: pick(Object.values(choices)),
    pauseMs: pick([0, 0, between(0, 500), between(0, 40 * SECOND), QUIET_MS, 2 * DAY]),
    options: { attempts: oneIn(8) ? 1 : undefined, copies: oneIn(6) ? 2 : 1 },
  }))
  const faults = new Map()
  // The two-minute bound is for one fault, so many mixes have no more.
  for (let left = oneIn(4) ? 1 : between(2, 6), call = between(1, 20 + 30 * acts.length); left > 0; left--) {
    const kind = pick(Object.keys(FAULTS))
    const ms = kind !== 'outage' && oneIn(8) ? pick([11 * MINUTE, DAY + HOUR]) : between(SECOND, 100 * SECOND)
    faults.set(call, { kind, ms: Math.min(ms, longestFaultMs) })
    call += pick([1, between(1, 5), between(1, 25)])
  }
  return { seed, acts, plan: (number) => faults.get(number), maxSkewMs: pick([0, 2 * SECOND]) }
}

const toursOf = (story) => [...Object.keys({ ...story.acts, ...story.soloActs }), ...(story.toursAll ? ['all'] : [])]

/** Runs until nothing more happens, and gives what was broken. `choose` picks each next event. */
async function play(people, holding, choose) {
  const { world } = people
  const onRejection = (error) => world.surprises.push(`It would have ended the process: ${error?.stack}`)
  process.on('unhandledRejection', onRejection)
  void holding()
  const rested = await world.time.run(choose)
  process.off('unhandledRejection', onRejection)
  const broken = rested ? [...world.punctuality.broken()] : ['It never came to rest.']
  if (rested) for await (const text of await people.brokenPromises()) broken.push(text)
  const problems = [...new Set([...broken, ...world.surprises])]
  return { problems, calls: world.calls, faults: world.faults.length, excuses: [...world.excuses] }
}

function runSchedule(name, trace) {
  const [, storyName, part, kind, call, seed] = /^(\w+):([^:]+?)(?::(\w+)@(\d+))?(?:\/(\d+))?$/.exec(name) ?? []
  const story = stories[storyName]
  const isMix = /^\d+$/.test(part)
  if (!story || !(isMix || toursOf(story).includes(part)) || (kind && !(kind in FAULTS))) {
    throw new Error(`No schedule is named ${name}.`)
  }
  const { acts, ...setting } = isMix ? mix(story, Number(part)) : tour(story, part, kind, Number(call), Number(seed))
  const people = new story.People(new World({ ...setting, ...story.world, trace }))
  return play(people, () => people.hold(acts))
}

module.exports = { FAULTS, play, runSchedule, toursOf }
