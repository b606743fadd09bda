// The measures, and the columns that each fills. A measure is the export of its name in measures/.
import type { AppName } from './rig/apps'
import type { Provider } from './rig/stack'
import type { Table } from './table'

export const columns = {
  bot: { title: 'SDK bot, unprotected', provider: 'blob', app: 'sdkBot' },
  dbos: { title: 'DBOS', provider: 'postgres', app: 'dbos' },
  langgraph: { title: 'LangGraph', provider: 'postgres', app: 'langGraph' },
  blob: { title: 'Turnkeep on Blob', provider: 'blob', app: 'turnkeep' },
  cosmos: { title: 'Turnkeep on Cosmos', provider: 'cosmos', app: 'turnkeep' },
  memory: { title: 'Turnkeep', provider: undefined, app: 'turnkeep' },
} satisfies Record<string, { title: string; provider?: Provider; app: AppName }>

export type Column = keyof typeof columns

export interface Entry {
  table: Table
  /**
   * A job that `times` has the machine to itself. Those whose time is mostly `delays` share it only with the same measure's other columns. The rest
   * count, or mostly wait, and all share it.
   */
  pace: 'times' | 'delays' | 'counts' | 'waits'
  /** It runs for each contender, and not only for Turnkeep. */
  withPeers?: true
  /** It counts calls to storage in memory, which are the same for each provider. */
  inMemory?: true
  /** It shows how memory behaves over a long run, so `--quick` leaves it out. */
  isLong?: true
}

export const measures: Record<string, Entry> = {
  peers: { table: 'trips', pace: 'delays', withPeers: true },
  growth: { table: 'trips', pace: 'counts', withPeers: true },
  crashes: { table: 'faults', pace: 'waits', withPeers: true },
  outage: { table: 'faults', pace: 'waits', withPeers: true },
  streaming: { table: 'targets', pace: 'delays' },
  reply: { table: 'counts', pace: 'times' },
  throughput: { table: 'targets', pace: 'times' },
  wakeups: { table: 'targets', pace: 'counts' },
  requests: { table: 'counts', pace: 'counts' },
  bytes: { table: 'counts', pace: 'counts' },
  start: { table: 'targets', pace: 'times' },
  trips: { table: 'counts', pace: 'counts' },
  burst: { table: 'counts', pace: 'counts' },
  cleanup: { table: 'counts', pace: 'counts' },
  prefix: { table: 'counts', pace: 'counts' },
  tools: { table: 'counts', pace: 'delays' },
  storage: { table: 'counts', pace: 'delays' },
  memory: { table: 'scale', pace: 'counts', isLong: true },
  large: { table: 'scale', pace: 'counts', isLong: true },
  usage: { table: 'scale', pace: 'counts' },
  steps: { table: 'tasks', pace: 'counts', inMemory: true },
  tasks: { table: 'tasks', pace: 'counts', inMemory: true },
  features: { table: 'features', pace: 'delays' },
}
