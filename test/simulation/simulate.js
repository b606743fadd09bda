// `npm run simulate`: runs schedules on every core, and prints the name of each one that breaks a promise.
const { once } = require('node:events')
const { availableParallelism } = require('node:os')
const { parseArgs } = require('node:util')
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads')
const { EXCUSES } = require('./world/excuses')

const NUMBERS = { minutes: 0.01, mixes: 1, from: 1, workers: 1, switches: 0, faults: 0 }

function readOptions() {
  const texts = Object.fromEntries(
    ['only', 'part', 'without', ...Object.keys(NUMBERS)].map((name) => [name, { type: 'string' }]),
  )
  const { values } = parseArgs({
    options: {
      ...texts,
      seed: { type: 'string', multiple: true },
      quick: { type: 'boolean' },
      search: { type: 'boolean' },
    },
  })
  for (const [name, least] of Object.entries(NUMBERS).filter(([name]) => name in values)) {
    values[name] = Number(values[name])
    if (!(values[name] >= least)) throw new Error(`--${name} takes a number of ${least} or more.`)
  }
  const [part, parts] = (/^\s*(\d+)\s*\/\s*(\d+)\s*$/.exec(values.part ?? '1/1') ?? []).slice(1).map(Number)
  if (!(part >= 1 && part <= parts)) throw new Error('--part takes one of so many parts, as in 2/4.')
  if (values.search && parts > 1) throw new Error('The search has no parts.')
  return { ...values, part, parts }
}

async function runOne(name) {
  const run = name.startsWith('search') ? require('./search').replay : require('./schedules').runSchedule
  const { problems, excuses } = await run(name, console.log)
  console.log(problems.join('\n') || 'Every promise held.')
  for (const excuse of excuses) console.log(`Excused: ${EXCUSES[excuse]}`)
  return problems.length
}

/** Each thread does this for itself, before it loads the product. */
function mutate(name) {
  const mutation = require('./mutations').mutations.find(({ without }) => without === name)
  if (!mutation) throw new Error(`test/simulation/mutations.js has no mutation without "${name}".`)
  require('./rules').breakRules(mutation.breaks)
  return mutation
}

async function runHunt(mutation) {
  const { name, problems, others, tried } = await require('./hunt').hunt(mutation)
  const replay = `npm run simulate -- --without "${mutation.without}" --seed ${name}`
  const lines = name
    ? [`Caught by schedule ${tried} of the hunt. To see it: ${replay}`, ...problems]
    : [`NOT CAUGHT by the ${tried} schedules of ${mutation.act}.`, ...others.slice(0, 8)]
  console.log(lines.join('\n  '))
  return name ? 0 : 1
}

async function work({ options, ...share }, onResult) {
  const run = options.search ? require('./search').search : require('./series').runSeries
  for await (const result of run(options, share)) onResult(result)
}

async function runMany(options) {
  const { workers = availableParallelism() } = options
  const tally = { schedules: 0, tours: 0, faults: 0, failures: 0 }
  const used = Object.fromEntries(Object.keys(EXCUSES).map((excuse) => [excuse, []]))
  const onResult = ({ name, kind, problems, faults, excuses }) => {
    for (const excuse of excuses) used[excuse].push(name)
    tally.faults += faults
    if (kind === 'tours') tally.tours++
    if (++tally.schedules % 10_000 === 0) console.log(`${tally.schedules} so far`)
    if (problems.length === 0) return
    console.log([`FAILED. To see it: npm run simulate -- --seed ${name}`, ...problems.slice(0, 8)].join('\n  '))
    tally.failures++
  }
  const shares = Array.from({ length: workers }, (_, worker) => ({ options, worker, workers }))
  const inThread = (share) => once(new Worker(__filename, { workerData: share }).on('message', onResult), 'exit')
  await Promise.all(shares.map((share) => (share.worker === 0 ? work(share, onResult) : inThread(share))))
  console.log('How many schedules needed each excuse, and the first that did:')
  for (const [excuse, names] of Object.entries(used)) {
    console.log(`${String(names.length).padStart(7)}  ${EXCUSES[excuse]} ${names[0] ?? ''}`.trimEnd())
  }
  const tours = tally.tours > 0 ? ` (${tally.tours} of tours)` : ''
  console.log(`${tally.schedules} schedules${tours}, ${tally.faults} faults, ${tally.failures} failed.`)
  return tally.failures
}

async function main() {
  const options = readOptions()
  const mutation = options.without === undefined ? undefined : mutate(options.without)
  let failures = 0
  if (!options.seed) failures = mutation && !options.only ? await runHunt(mutation) : await runMany(options)
  for (const name of options.seed ?? []) failures += await runOne(name)
  process.exitCode = failures > 0 ? 1 : 0
}

if (isMainThread) void main()
else {
  if (workerData.options.without) mutate(workerData.options.without)
  void work(workerData, (result) => parentPort.postMessage(result))
}
