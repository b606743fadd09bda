import { burst } from './measures/burst'
import { bytes } from './measures/bytes'
import { cleanup } from './measures/cleanup'
import { memory } from './measures/memory'
import { reply } from './measures/reply'
import { requests } from './measures/requests'
import { start } from './measures/start'
import { storage } from './measures/storage'
import { throughput } from './measures/throughput'
import { trips } from './measures/trips'
import { providers, startStack } from './rig/stack'
import { printTable, type Measure, type Row } from './table'

const measures: Record<string, Measure> = {
  ...{ requests, trips, bytes, burst, cleanup },
  ...{ reply, throughput, storage, start, memory },
}

const named = process.argv.slice(2).map((name) => name.trim().toLowerCase())
const unknown = named.find((name) => !Object.hasOwn(measures, name))
if (unknown !== undefined) {
  console.error(`There is no measure "${unknown}". The measures are: ${Object.keys(measures).join(', ')}.`)
  process.exit(1)
}

const rows: Record<(typeof providers)[number], Row[]> = { blob: [], cosmos: [] }
for (const name of named.length > 0 ? named : Object.keys(measures)) {
  for (const provider of providers) {
    const startedAt = Date.now()
    const stack = await startStack(provider)
    try {
      rows[provider].push(...(await measures[name](stack)))
    } finally {
      await stack.stop()
    }
    console.error(`Measured ${name} on ${provider} in ${Math.round((Date.now() - startedAt) / 1000)} s.`)
  }
}
await printTable(rows.blob, rows.cosmos)
