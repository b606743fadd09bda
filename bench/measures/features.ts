// Each feature through each interface, small and at ten times that size.
import { randomUUID } from 'node:crypto'
import pMap from 'p-map'
import { startApp, type App } from '../rig/apps'
import { interfaces, jsonOf, runTask, taskAtRest } from '../rig/clients'
import { longAnswerRequest, parallelRequest, QUESTION, toolRequest } from '../rig/model-script'
import { addChats } from '../rig/past-chats'
import { repeat, samplesOf } from '../rig/sampling'
import type { Stack } from '../rig/stack'
import { round, type Measure, type Row } from '../table'

const SAMPLES = samplesOf(2, 1)

type Work = () => Promise<unknown>
/** A name, with `#` for the size; the small size; and what sets up the work that is timed, at a size. */
type Feature = [name: string, small: number, prepare: (size: number) => Work | Promise<Work>]

const kilobytesOf = (line: string, size: number) => line.repeat((size * 1000) / line.length)

function* ofConversations(stack: Stack, { host }: App): Generator<Feature> {
  for (const [name, opener] of Object.entries(interfaces)) {
    const open = () => opener(host, stack)
    const asking = (text: (size: number) => string) => (size: number) => () => open().say(text(size))
    yield [`${name}: a message of # KB`, 4, asking((size) => kilobytesOf(QUESTION, size))]
    yield [`${name}: an answer of # words`, 150, asking((size) => longAnswerRequest(size / 75))]
    yield [`${name}: # tools, one after another`, 2, asking((size) => toolRequest('quick', size))]
    yield [`${name}: # tools at once`, 2, asking((size) => parallelRequest('quick', size))]
    yield [`${name}: # sub-agents at once`, 1, asking((size) => parallelRequest('helper', size))]
    if (open().approveAll) {
      yield [`${name}: # approvals`, 1, (size) => () => open().approveAll(parallelRequest('guarded', size), size)]
    }
    if (name === 'Tasks') continue
    if (name !== 'MCP') {
      const csv = (size: number) => kilobytesOf(`${randomUUID()},Printer,3,129.00\n`, size)
      yield [`${name}: a CSV file of # KB`, 10, (size) => () => open().say(QUESTION, csv(size))]
    }

    const long = new Map<number, ReturnType<typeof open>>()
    async function after(turns: number) {
      if (!long.has(turns))
        await repeat(turns, () =>
          long
            .set(turns, long.get(turns) ?? open())
            .get(turns)
            .say(QUESTION),
        )
      return long.get(turns)
    }
    yield [`${name}: a turn after # turns`, 6, (size) => after(size).then((chat) => () => chat.say(QUESTION))]
    if (open().read) yield [`${name}: reading back, after # turns`, 6, (size) => after(size).then(({ read }) => read)]
  }
}

function* ofWorkflows({ host }: App): Generator<Feature> {
  async function expectStatus(expected: string, task: Promise<{ status: string; id: string }>) {
    if ((await task).status !== expected) throw new Error(`A task should be ${expected}: ${JSON.stringify(await task)}`)
    return task
  }
  const job = (steps: number, waits: boolean) =>
    expectStatus(waits ? 'waiting' : 'completed', runTask(host, { workflow: 'job', input: { steps, waits } }))
  const waiting = (count: number, steps: number) => Promise.all(Array.from({ length: count }, () => job(steps, true)))

  yield ['Tasks: a workflow of # steps', 4, (size) => () => job(size, false)]
  yield [
    'Tasks: an event, after # steps',
    4,
    async (size) => {
      const tasks = await waiting(SAMPLES + 1, size)
      return async () => {
        const signalled = await jsonOf(host.post(`/api/tasks/${tasks.pop().id}/events/delivered`, {}))
        await expectStatus('completed', taskAtRest(host, signalled))
      }
    },
  ]
  const list = (limit: number) => () => jsonOf(host.get(`/api/tasks?status=waiting&limit=${limit}`))
  yield ['Tasks: a page of # tasks', 5, (size) => waiting(size, 0).then(() => list(size))]
}

function* ofGateway({ host }: App): Generator<Feature> {
  const call = (method: string, body: object) => () => jsonOf(host.post(`/api/storage/${method}`, body))
  const keys = (size: number) => Array.from({ length: size }, (_, n) => `items ${size}/${n}`)
  const changes = (size: number) => Object.fromEntries(keys(size).map((key) => [key, { text: QUESTION }]))
  const large = (size: number) => ({ [`large ${size}`]: { text: kilobytesOf(QUESTION, size) } })
  yield ['Gateway: writing # keys', 10, (size) => call('write', { changes: changes(size) })]
  yield ['Gateway: reading # keys', 10, (size) => call('read', { keys: keys(size) })]
  yield ['Gateway: listing # keys', 10, (size) => call('list', { prefix: `items ${size}/` })]
  yield ['Gateway: writing # KB', 100, (size) => call('write', { changes: large(size) })]
  yield ['Gateway: reading # KB', 100, (size) => call('read', { keys: Object.keys(large(size)) })]
}

const LISTS = {
  threads: 'threads',
  'a search by name': 'threads?q=test',
  'idle threads': 'threads?status=idle',
  'running threads': 'threads?status=running',
  attention: 'threads/attention',
  ratings: 'threads/feedback',
}

async function timed(stack: Stack, app: App, work: Work) {
  stack.setLatency(10)
  const samples = await repeat(SAMPLES, async () => {
    const before = await app.processorMs()
    const startedAt = performance.now()
    const { total } = await stack.count(work)
    return [performance.now() - startedAt, total, (await app.processorMs()) - before]
  })
  stack.setLatency(0)
  return [0, 1, 2].map((n) => round(Math.min(...samples.map((sample) => sample[n])), 0))
}

function rowOf(name: string, small: number, [few, many]: string[][]): Row {
  const [ms, requests, processor] = few.map((figure, n) => `${figure} → ${many[n]}`)
  return { measure: name.replace('#', `${small} → ${small * 10}`), figure: `${ms} ms; ${requests}; ${processor} ms` }
}

export const features: Measure = async function* (stack) {
  const app = await startApp(stack, 'fullTurnkeep', { TURN_LEASE_SECONDS: '3600' })
  const get = (path: string) => () => jsonOf(app.host.get(`/api/${path}`))

  async function measure([name, small, prepare]: Feature) {
    const work = await prepare(small)
    // The first use of a feature loads its code.
    await work()
    return rowOf(name, small, [await timed(stack, app, work), await timed(stack, app, await prepare(small * 10))])
  }

  /** These come first, while the app has only the threads that are added here. */
  async function* consoleLists() {
    const THREADS = 15
    const sizes = await pMap(
      [THREADS, THREADS * 9],
      async (chats) => {
        await addChats(stack, { chats })
        const paths = Object.values(LISTS)
        return repeat(paths.length, (n) => get(paths[n])().then(() => timed(stack, app, get(paths[n]))))
      },
      { concurrency: 1 },
    )
    for (const [n, list] of Object.keys(LISTS).entries()) {
      yield rowOf(`Console: ${list}, among # threads`, THREADS, [sizes[0][n], sizes[1][n]])
    }

    const ids = new Map<number, string>()
    for (const turns of [20, 200]) {
      const [chat] = await addChats(stack, { turns })
      ids.set(turns, (await get(`threads?conversationId=${encodeURIComponent(chat.id)}`)()).threads[0].id)
    }
    for (const part of ['turns', 'messages', 'executions', 'checkpoints', 'export']) {
      const path = (size: number) => `threads/${ids.get(size)}/${part}${part === 'export' ? '' : '?order=desc'}`
      yield await measure([`Console: the ${part} of a thread of # turns`, 20, (size) => get(path(size))])
    }
  }

  try {
    yield* consoleLists()
    const failures: unknown[] = []
    for (const feature of [...ofConversations(stack, app), ...ofWorkflows(app), ...ofGateway(app)]) {
      try {
        yield await measure(feature)
      } catch (cause) {
        failures.push(new Error(feature[0], { cause }))
      }
    }
    if (failures.length > 0) throw new AggregateError(failures, 'Some features failed.')
  } finally {
    await app.host.kill()
  }
}
