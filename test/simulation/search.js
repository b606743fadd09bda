// Every schedule of a small world: two hosts, an input for each, and one tool. Calls take no time, so only their
// order is open. One schedule is plain: a host goes on for as long as it can, and nothing fails. Each other departs
// from it at some points, by a fault or a switch, and is named after those: `search:<point>.<choice>,…`.
const { FAULTS, play } = require('./schedules')
const { People: Chat, world: setting } = require('./stories/chat/story')
const { build } = require('./world/build')
const { SECOND } = require('./world/timeline')
const { World } = require('./world/world')

const KINDS = Object.keys(FAULTS)
/** A switch may also hold back every call until a timer that is this near has gone off. */
const SOON_MS = 2 * SECOND

class InstantHost extends build.Host {
  call(service, what, act, options) {
    return super.call(service, what, act, { ...options, takesMs: 0 })
  }
}

class SmallWorld extends World {
  /** Each point at which there was a choice: `{ cost, choices }`. */
  points = []
  #running

  constructor(departures, trace) {
    super({ ...setting, seed: 1, size: 2, trace })
    this.departures = departures
    this.plan = () => {
      const kind = this.#choose('faults', [undefined, ...KINDS])
      return kind && { kind, ms: FAULTS[kind] }
    }
  }

  latencyMs = () => 0
  pollMs = () => 0
  newHost = (name) => new InstantHost(this, name)

  /** Plainly, a wake-up or a repeated request goes to a host other than the last that ran. */
  pickHost(hosts) {
    if (this.calls === 0) return hosts[0]
    const isLast = ({ name }) => name === this.#running
    return this.#choose('switches', [...hosts.filter((host) => !isLast(host)), ...hosts.filter(isLast)])
  }

  /** A host takes an answer at once. What is chosen is the call that takes effect next, or the wake-up that is taken. */
  nextEvent() {
    const { pending, now } = this.time
    const due = pending.filter(({ at }) => at <= now)
    const hostOf = ({ label }) => /^request (\w+)/.exec(label)?.[1]
    const local = due.find((event) => !hostOf(event) && !event.label?.startsWith('wake-up'))
    if (local || due.length === 0) return local ?? pending[0]
    const rank = (event) => (hostOf(event) ? Number(hostOf(event) !== this.#running) : 2)
    const soon = pending.slice(due.length, due.length + 1).filter(({ at }) => at <= now + SOON_MS)
    const event = this.#choose('switches', [...due.sort((a, b) => rank(a) - rank(b)), ...soon])
    this.#running = hostOf(event) ?? this.#running
    return event
  }

  #choose(cost, choices) {
    if (choices.length === 1) return choices[0]
    const point = this.points.push({ cost, choices: choices.length }) - 1
    return choices[this.departures.find((departure) => departure.point === point)?.choice ?? 0]
  }
}

async function run(departures, trace) {
  const world = new SmallWorld(departures, trace)
  const people = new Chat(world)
  world.anyHost()
  const [first, second] = world.hosts
  const holding = () => Promise.all([people.say('charge', { host: first }), people.say('chat', { host: second })])
  const name = `search:${departures.map(({ point, choice }) => `${point}.${choice}`)}`
  return { name, points: world.points, ...(await play(people, holding, () => world.nextEvent())) }
}

function replay(name, trace) {
  const departures = [...name.matchAll(/(\d+)\.(\d+)/g)].map(([, point, choice]) => ({
    point: +point,
    choice: +choice,
  }))
  return run(departures, trace)
}

/** Departures are added only after the last, so each schedule is met once. Workers share out the first ones. */
async function* explore(departures, left, isOurs) {
  const { points, ...outcome } = await run(departures)
  if (isOurs()) yield outcome
  for (let point = (departures.at(-1)?.point ?? -1) + 1; point < points.length; point++) {
    const { cost, choices } = points[point]
    for (let choice = 1; choice < choices && left[cost] > 0; choice++) {
      if (isOurs()) yield* explore([...departures, { point, choice }], { ...left, [cost]: left[cost] - 1 }, () => true)
    }
  }
}

function search({ switches = 1, faults = 1 }, { worker, workers }) {
  let count = 0
  return explore([], { switches, faults }, () => count++ % workers === worker)
}

module.exports = { replay, search }
