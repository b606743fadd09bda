import { defineAgent } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { ModelError } from '../../src/agent/model/ports'
import { createEngine } from '../../src/engine/engine'
import { Host } from '../../src/testing/virtual/host'
import { VirtualQueue } from '../../src/testing/virtual/queue'
import { Timeline } from '../../src/testing/virtual/timeline'
import { createChance } from '../simulation/world/timeline'
import { idOf } from './world'

export const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000]
const START = Date.UTC(2030, 0, 7, 8)

/** A model's refusal. With `promptInDoubt` it is one that servers also give to a prompt that is too long. */
export const refusal = (status, retryAfterMs = undefined) =>
  Object.assign(new ModelError('unavailable', `The model answered ${status}.`, retryAfterMs), {
    cause: { statusCode: status },
    promptInDoubt: status !== 503,
  })

export const words = (text) => ({ text, message: { role: 'assistant', content: text }, calls: [] })

/** Instances of the real engine on a virtual clock. The model takes a second to answer, and a tenth to refuse. */
export function createFleet(agent = {}, { size = 3 } = {}) {
  const time = new Timeline(START)
  const chance = createChance(1)
  const network = { time, faultAt: () => undefined, latencyMs: () => 0, lossNoticedMs: 0 }
  const threadStorage = new MemoryStorage({ now: () => time.now })
  const errors = []
  const fleet = {
    time,
    /** Milliseconds since the start. */
    now: () => time.now - START,
    /** Gives a refusal, an answer, or nothing for an echo. */
    model: (_request) => undefined,
    calls: [],
    sent: [],
    logs: [],
    wakeUps: 0,
    /** The longest that a request or a queue worker has run. */
    longestMs: 0,
    texts: (to = 'ann') => fleet.sent.filter((one) => one.to === to).map(({ text }) => text),
    engine: () => chance.pick(workers).engine,
    logged: (name) => fleet.logs.filter(({ event }) => event === name),

    submission: (text, { from = 'ann', chat = from, ...rest } = {}) => ({
      ...{ threadId: idOf(chat), kind: 'message', body: { text }, user: { id: from }, address: { to: chat } },
      conversation: { channelId: 'test', conversationId: chat, user: { id: chat } },
      ...rest,
    }),
    say(text, { afterMs = 0, runForMs = 8000, ...rest } = {}) {
      const submit = () => timed(fleet.engine().submit(fleet.submission(text, rest), { runForMs }))
      time.after(afterMs, () => submit().catch((error) => errors.push(error)))
    },
    async pass(ms) {
      const end = time.now + ms
      while (!(await time.run(() => (time.next?.at <= end ? time.next : undefined))));
      time.now = end
      expect([errors, fleet.logged('run.interrupted')]).toEqual([[], []])
    },
    /** For a call of the engine that needs time to run. */
    async act(work, ms = 5 * SECOND) {
      const [result] = await Promise.all([work(fleet.engine()), fleet.pass(ms)])
      return result
    },
    concerns: async () => (await fleet.engine().threads.attention()).items.flatMap(({ concerns }) => concerns),
  }
  async function timed(work) {
    const startedAt = time.now
    await work
    fleet.longestMs = Math.max(fleet.longestMs, time.now - startedAt)
  }
  async function callModel(request) {
    const text = request.messages.at(-1).content
    const outcome = fleet.model({ ...request, text }) ?? words(`Echo: ${text}`)
    fleet.calls.push({ at: fleet.now(), text, request, refused: outcome instanceof Error })
    await time.sleep(outcome instanceof Error ? 100 : SECOND)
    if (outcome instanceof Error) throw outcome
    return { ...outcome, modelId: request.model?.modelId ?? 'main', usage: { inputTokens: 10, outputTokens: 10 } }
  }
  const queue = new VirtualQueue({
    time,
    hiddenMs: 10 * MINUTE,
    pollMs: () => chance.between(0, SECOND),
    worker: () => chance.pick(workers),
    onError: (error) => errors.push(error),
  })
  const workers = Array.from({ length: size }, (_, n) => {
    const host = new Host(network, `host${n}`)
    const engine = createEngine({
      ...{ agent: defineAgent(agent), threadStorage, dataStorage: threadStorage, clock: host.clock, callModel },
      ids: { next: chance.hex },
      queue: { send: async (message, seconds) => void (fleet.wakeUps++, queue.add(message, seconds)) },
      channel: {
        render: async (reply) => [{ body: reply }],
        send: async ({ to }, reply) => (fleet.sent.push({ to, at: fleet.now(), ...reply }), {}),
      },
      log: (_level, event, fields) => fleet.logs.push({ event, at: fleet.now(), ...fields }),
      leaseSeconds: 30,
      journalRetentionDays: 30,
    })
    return { host, engine, wake: (message) => timed(engine.wake(message)) }
  })
  return fleet
}
