// `npm run simulate`: runs schedules on every core, and prints the name of each one that breaks a promise.
const { availableParallelism } = require('node:os')
const { parseArgs } = require('node:util')
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads')
const { delegationSchedules, runSchedule, tourSchedules } = require('./schedules')

async function work(names) {
  for (const name of names) {
    const { problems, world } = await runSchedule(name)
    parentPort.postMessage({ name, problems, faults: world.faults.length })
  }
}

async function runOne(name) {
  const { problems } = await runSchedule(name, console.log)
  console.log(problems.join('\n') || 'Every promise held.')
  return problems.length
}

async function runMany(names) {
  const cores = availableParallelism()
  const tally = { schedules: 0, faults: 0, failures: 0 }
  const share = (core) => names.filter((_, index) => index % cores === core)
  const workers = Array.from({ length: cores }, (_, core) => new Worker(__filename, { workerData: share(core) }))
  const onResult = ({ name, problems, faults }) => {
    tally.faults += faults
    if (++tally.schedules % 5000 === 0) console.log(`${tally.schedules} of ${names.length}`)
    if (problems.length === 0) return
    console.log(
      [`FAILED. To see it: npm run simulate -- --seed ${name}`, ...[...new Set(problems)].slice(0, 8)].join('\n  '),
    )
    tally.failures++
  }
  const ends = workers.map(
    (worker) =>
      new Promise((resolve, reject) => worker.on('message', onResult).on('exit', resolve).on('error', reject)),
  )
  await Promise.all(ends)
  console.log(`${tally.schedules} schedules, ${tally.faults} faults, ${tally.failures} failed.`)
  return tally.failures
}

async function main() {
  const text = { type: 'string' }
  const { values } = parseArgs({
    options: {
      seed: text,
      quick: { type: 'boolean' },
      delegation: { type: 'boolean' },
      stops: { type: 'boolean' },
      mixes: text,
      from: text,
    },
  })
  if (values.seed) return runOne(values.seed)
  if (values.delegation) return runMany(await delegationSchedules(values))
  if (values.stops) {
    const length = Number(values.mixes ?? (values.quick ? 80 : 10_000))
    return runMany(Array.from({ length }, (_, index) => `s${Number(values.from ?? 1) + index}`))
  }
  const tours = values.mixes ? [] : await tourSchedules(values)
  const length = Number(values.mixes ?? (values.quick ? 1000 : 100_000) - tours.length)
  if (!(length > 0)) throw new Error('--mixes takes a number above 0.')
  return runMany([...tours, ...Array.from({ length }, (_, index) => String(Number(values.from ?? 1) + index))])
}

if (isMainThread) void main().then((failures) => (process.exitCode = failures > 0 ? 1 : 0))
else void work(workerData)
