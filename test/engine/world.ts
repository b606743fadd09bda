import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { createStores, defineAgent } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { createEngine } from '../../src/engine/engine'
import { threadIdFor } from '../../src/record/names'
import { systemClock } from '../../src/record/ports'
import { Host } from '../../src/testing/virtual/host'
import { VirtualQueue } from '../../src/testing/virtual/queue'
import { Timeline } from '../../src/testing/virtual/timeline'

export const DAY = 86_400_000
export const ann = { id: 'ann', name: 'Ann' }
export const idOf = (conversationId = 'chat') => threadIdFor('test', conversationId)

/** The real engine, with a queue that the test drains and a clock that it can move on. */
export function createWorld(agent, { model = undefined, storage = undefined, ...options } = {}) {
  let offset = 0
  const clock = { now: () => Date.now() + offset, sleep: systemClock.sleep }
  const threadStorage = storage ?? new MemoryStorage({ now: clock.now })
  const dataStorage = new MemoryStorage({ now: clock.now })
  // Sleeps stay real, because these tests call the engine by hand and nothing runs the timeline meanwhile.
  const time = new Timeline(clock.now())
  const caughtUp = () => Object.assign(time, { now: clock.now() })
  const host = new Host({ time, faultAt: () => undefined, latencyMs: () => 0, lossNoticedMs: 0 }, 'worker')
  let taker
  // `pass` throws what a worker threw.
  const queue = new VirtualQueue({ time, worker: () => taker, hiddenMs: 600_000, onError: () => undefined })
  const port = {
    send: async (message, delay) => (caughtUp(), queue.add(message, delay)),
    replace: async (receipt, message, delay) => (caughtUp(), queue.replace(receipt, message, delay)),
    delete: async (receipt) => queue.delete(receipt),
  }
  const world = {
    ...{ clock, threadStorage, dataStorage, queue: port, enqueue: port.send, queued: queue.messages },
    stores: createStores(threadStorage, { types: agent.types }),
    sent: [],
    logs: [],
    /** Throws to refuse a message. */
    beforeSend: (_reply, _address) => undefined,
    texts: (to = 'chat') => world.sent.filter((s) => s.to === to && s.kind === 'text').map((s) => s.text),
    cards: () => world.sent.filter((s) => s.kind === 'approval'),
    skip: (ms) => void (offset += ms),

    /** Another instance on the same storage, perhaps of another build. */
    instance: (build = agent, more = {}) =>
      createEngine({
        ...{ agent: defineAgent(build), threadStorage, dataStorage, clock },
        queue: port,
        channel: {
          render: async (reply) => [{ body: reply }],
          send: async (address, reply) => {
            world.beforeSend(reply, address)
            world.sent.push({ to: address.to, ...reply })
            return {}
          },
        },
        model: async () => createOpenAICompatible({ name: 't', baseURL: model.url, includeUsage: true }).chatModel('m'),
        log: (_level, event, fields) => world.logs.push({ event, ...fields }),
        leaseSeconds: 30,
        journalRetentionDays: 30,
        ...options,
        ...more,
      }),

    submission: (text, { conversationId = 'chat', user = ann, isGroup = false, ...rest } = {}) => ({
      ...{ threadId: idOf(conversationId), kind: 'message', body: { text }, user },
      conversation: { channelId: 'test', conversationId, isGroup, user: isGroup ? undefined : user },
      address: { to: conversationId },
      ...rest,
    }),
    say: (text, { engine = world.engine, runForMs = 600_000, ...rest } = {}) =>
      engine.submit(world.submission(text, rest), { runForMs }),

    /** Lets that much time pass, and hands each wake-up to a worker as it falls due. */
    async pass(ms = 0, engine = world.engine) {
      const end = clock.now() + ms
      let working
      const worker = { host, wake: (message) => (working = engine.wake(message)) }
      await time.run(async () => {
        await working
        taker = worker
        const { next } = caughtUp()
        const isDue = next && next.at <= Math.max(end, time.now)
        world.skip(Math.max(0, (isDue ? next.at : end) - time.now))
        return isDue ? next : undefined
      })
    },

    executions: (conversationId = 'chat') => world.stores.executions.list(idOf(conversationId)),
    history: () => world.stores.messages.getHistory(idOf()),
    events: async () => (await world.stores.events.getEvents(idOf())).map(({ event }) => event),
    engine: undefined,
  }
  world.engine = world.instance()
  return world
}

/** A promise that the test settles. */
export function gate() {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return { opened, open }
}

export async function allKeys(storage, prefix = '') {
  const keys = []
  let cursor
  do {
    const page = await storage.list(prefix, { cursor })
    keys.push(...page.keys)
    cursor = page.cursor
  } while (cursor)
  return keys
}

export async function dump(storage) {
  return (await storage.read(await allKeys(storage))).toJSON()
}

/** Asks as a caller who waits, passes on each view of the turn, and gives the last. */
export async function watched(engine, submission, onView) {
  let turn
  const receipt = await engine.submit(submission, { runForMs: 600_000, caller: 'waits' })
  for await (turn of engine.watch(receipt)) onView(turn)
  return turn
}
