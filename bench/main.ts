import { exec } from 'node:child_process'
import { join } from 'node:path'
import { parseArgs, promisify } from 'node:util'
import pMap from 'p-map'
import { columns, measures, type Column, type Entry } from './catalogue'
import { buildAgents } from './rig/apps'
import { findPostgres } from './rig/postgres'
import { runJob } from './rig/run-job'
import { printTables, type Cell } from './table'

function checked(kind: string, given: string[], known: object) {
  const names = given.map((name) => name.trim().toLowerCase())
  const unknown = names.find((name) => !Object.hasOwn(known, name))
  if (unknown === undefined) return names
  console.error(`There is no ${kind} "${unknown}". The ${kind}s are: ${Object.keys(known).join(', ')}.`)
  process.exit(1)
}

function chosenJobs() {
  const { values, positionals } = parseArgs({
    options: { quick: { type: 'boolean' }, on: { type: 'string' } },
    allowPositionals: true,
  })
  const named = checked('measure', positionals, measures)
  const chosenColumns = checked('column', values.on?.split(',') ?? Object.keys(columns), columns) as Column[]
  return Object.entries(measures)
    .filter(([name, { isLong }]) => (named.length > 0 ? named.includes(name) : !(values.quick && isLong)))
    .flatMap(([name, entry]) =>
      chosenColumns
        .filter((column) => (column === 'memory') === Boolean(entry.inMemory))
        .filter((column) => entry.withPeers || columns[column].app === 'turnkeep')
        .map((column) => ({ ...entry, name, column, cells: [] as Cell[] })),
    )
}

type Job = ReturnType<typeof chosenJobs>[number]

const needsPostgres = ({ column }: Job) => columns[column].provider === 'postgres'

/** Why DBOS and LangGraph cannot run, if they cannot. Their packages are kept apart from the project's. */
async function preparePeers() {
  if (!findPostgres()) return 'no PostgreSQL server is installed. Install one, or name its folder in POSTGRES_BIN'
  const installed = promisify(exec)('npm ci --prefer-offline --ignore-scripts', { cwd: join(__dirname, 'peers') })
  return installed.then(() => undefined).catch(() => '"npm ci" failed in bench/peers')
}

const notes: string[] = []

async function run({ name, column, table, cells }: Job) {
  const startedAt = Date.now()
  const failure = await runJob(name, column, (row) => {
    cells.push({ table, ...row, column: columns[column].title })
    console.error(`${column.padEnd(10)}${row.measure}: ${row.figure}`)
  })
  console.error(
    `${failure ? 'FAILED' : 'Measured'} ${name} on ${column} in ${Math.round((Date.now() - startedAt) / 1000)} s.`,
  )
  if (!failure) return
  notes.push(`The measure \`${name}\` failed on \`${column}\`: ${failure}.`)
  process.exitCode = 1
}

export async function main() {
  const startedAt = Date.now()
  let jobs = chosenJobs()
  const obstacle = jobs.some(needsPostgres) && (await preparePeers())
  if (obstacle) {
    notes.push(`DBOS and LangGraph were skipped, because ${obstacle}.`)
    console.error(notes[0])
    jobs = jobs.filter((job) => !needsPostgres(job))
  }
  await buildAgents()

  const longFirst = jobs.toSorted((a, b) => Number(b.isLong ?? false) - Number(a.isLong ?? false))
  const runAll = (pace: Entry['pace'], concurrency: number) =>
    pMap(
      longFirst.filter((job) => job.pace === pace),
      run,
      { concurrency },
    )
  await Promise.all([runAll('waits', 10), runAll('counts', 3)])
  for (const name of Object.keys(measures)) {
    await Promise.all(jobs.filter((job) => job.pace === 'delays' && job.name === name).map(run))
  }
  await runAll('times', 1)

  const titles = Object.values(columns).map(({ title }) => title)
  await printTables(
    jobs.flatMap(({ cells }) => cells),
    titles,
    notes,
  )
  console.error(`The run took ${Math.round((Date.now() - startedAt) / 1000)} s.`)
}
