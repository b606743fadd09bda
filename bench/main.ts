import { burst } from './measures/burst'
import { bytes } from './measures/bytes'
import { cleanup } from './measures/cleanup'
import { large } from './measures/large'
import { memory } from './measures/memory'
import { prefix } from './measures/prefix'
import { reply } from './measures/reply'
import { requests } from './measures/requests'
import { start } from './measures/start'
import { storage } from './measures/storage'
import { tasks } from './measures/tasks'
import { throughput } from './measures/throughput'
import { tools } from './measures/tools'
import { trips } from './measures/trips'
import { usage } from './measures/usage'
import { isQuick } from './rig/sampling'
import { providers, startStack } from './rig/stack'
import { printTable, type Measure, type Row } from './table'

const measures: Record<string, Measure> = {
  ...{ requests, trips, bytes, burst, cleanup, prefix },
  ...{ tools, reply, throughput, storage, start, memory, large, usage, tasks },
}

const named = process.argv
  .slice(2)
  .filter((name) => name !== '--quick')
  .map((name) => name.trim().toLowerCase())
const unknown = named.find((name) => !Object.hasOwn(measures, name))
if (unknown !== undefined) {
  console.error(`There is no measure "${unknown}". The measures are: ${Object.keys(measures).join(', ')}.`)
  process.exit(1)
}

const rows: Record<(typeof providers)[number], Row[]> = { blob: [], cosmos: [] }
// These two show how memory behaves over a long run, which a short one cannot.
const usual = Object.keys(measures).filter((name) => !isQuick || !['memory', 'large'].includes(name))
for (const name of named.length > 0 ? named : usual) {
  for (const provider of providers) {
    const startedAt = Date.now()
    const stack = await startStack(provider)
    try {
      for await (const row of await measures[name](stack)) {
        rows[provider].push(row)
        console.error(`${provider.padEnd(7)}${row.measure}: ${row.figure}`)
      }
    } finally {
      await stack.stop()
    }
    console.error(`Measured ${name} on ${provider} in ${Math.round((Date.now() - startedAt) / 1000)} s.`)
  }
}
await printTable(rows.blob, rows.cosmos)
