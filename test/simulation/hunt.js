// Looks for a schedule that catches a mutation, among those that the mutation names.
const { runSchedule } = require('./schedules')
const { search } = require('./search')
const { strideOver } = require('./series')

const MAX_MIXES = 600
const MAX_SEEDS = 5

/** The numbers of the calls that an act makes when nothing fails, in an order that soon covers the whole of it. */
async function callsOf(tour, wanted = /./) {
  const numbers = []
  await runSchedule(tour, (line) => {
    const [, number, call] = / #(\d+) (.*)/.exec(line) ?? []
    if (number && wanted.test(call)) numbers.push(number)
  })
  const stride = strideOver(numbers.length || 1)
  return numbers.map((_, index) => numbers[(index * stride) % numbers.length])
}

async function* outcomesOf({ act, fault, at }) {
  const run = async (name) => ({ name, ...(await runSchedule(name)) })
  if (act === 'search') {
    yield* search({ faults: 0 }, { worker: 0, workers: 1 })
  } else if (act.endsWith(':mixes')) {
    for (let seed = 1; seed <= MAX_MIXES; seed++) yield run(act.replace(/mixes$/, seed))
  } else if (fault) {
    // Under one seed, all is as in the run without a fault until the fault comes, so each call is met.
    for (let seed = 1; seed <= MAX_SEEDS; seed++) {
      for (const call of await callsOf(`${act}/${seed}`, at)) yield run(`${act}:${fault}@${call}/${seed}`)
    }
  } else {
    yield run(act)
  }
}

/** Gives the `name` and the `problems` of the first schedule that catches it, or else all `others` that were seen. */
async function hunt(mutation) {
  const others = new Set()
  let tried = 0
  for await (const { name, problems } of outcomesOf(mutation)) {
    tried++
    if (problems.some((text) => mutation.broken.test(text))) return { name, problems, tried }
    for (const text of problems) others.add(text)
  }
  return { others: [...others], tried }
}

module.exports = { hunt }
