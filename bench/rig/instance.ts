import { HttpRequest } from '@azure/functions'
import { createEngine } from '../../src/engine/engine'
import type { EngineOptions, WakeUp } from '../../src/engine/ports'
import { httpFunctions } from '../../src/functions/http-functions'
import { createRuntime, type Runtime } from '../../src/functions/runtime'
import { localHostMark, readSettings } from '../../src/functions/settings'
import { httpHandler } from '../../src/functions/triggers/http'
import { handle as cleanUp } from '../../src/functions/triggers/journal-cleanup'
import { handle as work } from '../../src/functions/triggers/turn-worker'
import type { StorageV2 } from '../../src/storage'
import { waitFor } from '../../test/support/wait-for'
import agent from '../apps/agent'
import { QUESTION, type Chat, type Stack } from './stack'

export type Instance = ReturnType<typeof createInstance>

export const localRuntime = (settings: Record<string, string>): Runtime =>
  createRuntime(agent, readSettings({ ...settings, [localHostMark]: String(process.pid) }), { log: () => undefined })

/** The controls are read by the clock and not for each turn, so that read passes the counting proxy by. */
const withControlsApart = (counted: StorageV2, direct: StorageV2): StorageV2 => ({
  read: (keys, options) => (keys[0] === 'controls' ? direct : counted).read(keys, options),
  write: counted.write.bind(counted),
  delete: counted.delete.bind(counted),
  list: counted.list.bind(counted),
})

/**
 * One instance's real functions, in this process. Wake-ups go to the real queue, but the worker gets them straight
 * after their turn and not when they fall due, so that counts do not depend on time.
 */
export function createInstance(stack: Stack, overrides: (runtime: Runtime) => Partial<EngineOptions> = () => ({})) {
  const wakeUps: { message: WakeUp; receipt: string | void }[] = []
  let sending: Promise<unknown> = Promise.resolve()
  const base = localRuntime(stack.settings)
  const threadStorage = withControlsApart(base.threadStorage, localRuntime(stack.directSettings).threadStorage)
  const engine = createEngine({
    ...base,
    leaseSeconds: base.settings.turnLeaseSeconds,
    journalRetentionDays: base.settings.journalRetentionDays,
    contextTokens: base.settings.modelContextTokens,
    threadStorage,
    queue: {
      send: (message, delay) =>
        (sending = base.queue.send(message, delay).then((receipt) => (wakeUps.push({ message, receipt }), receipt))),
      async delete(receipt) {
        wakeUps.splice(0, Infinity, ...wakeUps.filter((one) => one.receipt !== receipt))
        await base.queue.delete(receipt)
      },
    },
    // A real model takes longer than the queue does. The stub would race it.
    model: () => sending.then(base.model),
    ...overrides({ ...base, threadStorage }),
  })
  const runtime = { ...base, engine }

  const messages = httpFunctions.find(({ name }) => name === 'messages')
  const receive = httpHandler(messages, { keyed: false, runtime: async () => runtime, site: undefined })
  const post = async (chat: Chat, text = QUESTION) => {
    const body = { string: JSON.stringify(chat.message(text)) }
    return (await receive)(new HttpRequest({ method: 'POST', url: 'http://127.0.0.1/api/messages', body }))
  }

  /** Sends messages at once, and resolves when each has its reply and no wake-up is left. */
  async function sayAll(chat: Chat, texts: string[]) {
    let answered = false
    const replies = Promise.all(texts.map(chat.nextReply)).finally(() => (answered = true))
    const settle = async () => {
      await Promise.all(texts.map((text) => post(chat, text)))
      await waitFor(async () => {
        // The newest is due first: a hand-over's comes after the one that guards the lease.
        while (wakeUps.length > 0) await work(wakeUps.pop().message, runtime)
        return answered
      }, 'the replies')
    }
    await Promise.all([replies, settle()])
  }

  return { post, sayAll, say: (chat: Chat, text = QUESTION) => sayAll(chat, [text]), cleanUp: () => cleanUp(runtime) }
}

/** Resolves when the hosts have taken and finished every wake-up. */
export function queueDrained(stack: Stack) {
  const { wakeups } = localRuntime(stack.directSettings).storageQueues
  return waitFor(async () => (await wakeups.count()) === 0, 'the last wake-up')
}
