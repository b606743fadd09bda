// Jobs of ten times the usual size or more, each on a real host whose heap is limited.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { startHost } from '../../test/support/host'
import { startModelServer } from '../../test/support/model-server'
import { repeat } from '../rig/sampling'
import { round, type Measure, type Row } from '../table'

const HEAP_MB = 300
const [CALLS, LARGE_STATES, TURNS, STREAMS] = [1000, 100, 1000, 500]
const agent = join(__dirname, '..', '..', 'test', 'threads', 'large-state-agent.js')

export const large: Measure = async function* (stack) {
  const toolCalls = Array.from({ length: CALLS }, (_, n) => ({ name: 'look', input: { n } }))
  const model = await startModelServer(
    ({ last }) => ((model.requests.length = 0), last.text === 'go' ? { toolCalls } : { text: 'done' }),
  )
  // The long lease keeps the reads of wake-ups out of the streams' count.
  const own = { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}`, TURN_LEASE_SECONDS: '3600' }
  const settings = { ...stack.settings, ...model.settings, ...own }
  const host = await startHost({ agent, settings })

  async function ask(input: string, previous?: { id: string }) {
    const response = await (await host.post('/api/v1/responses', { input, previous_response_id: previous?.id })).json()
    if (response.status !== 'completed') throw new Error(`The turn failed: ${JSON.stringify(response)}`)
    return response
  }
  const open = (response, path: string, signal?: AbortSignal) =>
    fetch(`${host.url}/api/threads/${response.thread_id}/${path}`, { signal })
  async function sizeOf(response, path: string) {
    let bytes = 0
    for await (const chunk of (await open(response, path)).body) bytes += chunk.length
    return `${round(bytes / 1e6, 1)} MB`
  }
  function row(measure: string, figure: string): Row {
    // This throws if the host has run out of memory and ended.
    const megabytes = Number(execFileSync('ps', ['-o', 'rss=', '-p', String(host.pid)])) / 1024
    return { measure, figure: `${figure}; ${round(megabytes, 0)} MB resident` }
  }

  try {
    let last = await ask('/5mb')
    const { bytes } = await stack.count(async () => (last = await ask('go', last)))
    const { executions } = await (await open(last, 'executions?limit=200')).json()
    const completed = executions.filter(({ status }) => status === 'completed').length
    yield row(
      `With a heap of ${HEAP_MB} MB: ${CALLS} calls in a step, each changing a 5 MB state`,
      `${completed} ran, ${round(bytes / 1e6, 0)} MB written`,
    )

    last = undefined
    await repeat(LARGE_STATES, async () => (last = await ask('/4mb', last)))
    yield row(
      `– the export, and a page, of ${LARGE_STATES} states of 4 MB`,
      `${await sizeOf(last, 'export')} and ${await sizeOf(last, 'checkpoints?limit=200')}`,
    )

    last = undefined
    await repeat(TURNS, async () => (last = await ask('hello', last)))
    yield row(`– the export of ${TURNS} turns`, await sizeOf(last, 'export'))

    const stop = new AbortController()
    await repeat(STREAMS, () => open(last, `events?after=${TURNS * 4}`, stop.signal))
    const { reads } = await stack.count(() => sleep(5000))
    yield row(`– ${STREAMS} event streams of one thread`, `${round(reads / 5, 1)} reads a second`)
    stop.abort()
  } finally {
    await Promise.all([host.kill(), model.stop()])
  }
}
