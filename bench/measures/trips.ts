import type { StorageV2 } from '../../src/storage'
import { createInstance } from '../rig/instance'
import { addChats } from '../rig/past-chats'
import { repeat, samplesOf } from '../rig/sampling'
import type { Chat, Stack } from '../rig/stack'
import type { Measure } from '../table'

/** Holds back each answer until no call is left running. A call that waits for another so falls in a later round. */
function inLockstep(storage: StorageV2, tally: { rounds: number; keys: number }): StorageV2 {
  let running = 0
  let held: (() => void)[] = []
  const wrap =
    (method: keyof StorageV2) =>
    async (keys, ...options) => {
      if (running++ === 0) tally.rounds++
      // The read of the controls counts as a trip, but passes the proxy by.
      if (keys[0] !== 'controls') tally.keys += Object.keys(keys).length
      try {
        return await storage[method](keys, ...options)
      } finally {
        await new Promise<void>((release) => {
          held.push(release)
          if (--running > 0) return
          for (const next of held) next()
          held = []
        })
      }
    }
  return { read: wrap('read'), write: wrap('write'), delete: wrap('delete'), list: wrap('list') } as StorageV2
}

async function startCounted(stack: Stack) {
  const tally = { rounds: 0, keys: 0 }
  let trips: number
  const instance = createInstance(stack, ({ threadStorage, channel }) => ({
    threadStorage: inLockstep(threadStorage, tally),
    channel: {
      ...channel,
      send(...message) {
        // A call takes one request a key. Any more than that were made in series within it.
        trips = tally.rounds + Math.max(0, stack.storage.counts.total - tally.keys)
        return channel.send(...message)
      },
    },
  }))
  await instance.say(stack.chat())
  return async (chat: Chat) => {
    Object.assign(tally, { rounds: 0, keys: 0 })
    await stack.count(() => instance.say(chat))
    return trips
  }
}

/** The most storage round trips in series before a reply, in a thread that has had so many turns. */
export async function countTrips(stack: Stack, turns: number, samples: number) {
  const [chat] = await addChats(stack, { turns })
  const [one, other] = [await startCounted(stack), await startCounted(stack)]
  const cold = await repeat(samples, async () => (await startCounted(stack))(chat))
  await one(chat)
  const warm = await repeat(samples, () => one(chat))
  await other(chat)
  const stale = await repeat(samples, (n) => (n % 2 ? other : one)(chat))
  return { warm: Math.max(...warm), cold: Math.max(...cold), stale: Math.max(...stale) }
}

export const trips: Measure = async (stack) => {
  // Just short of its first summary, a thread's history is at its deepest.
  const { warm, cold, stale } = await countTrips(stack, 300, samplesOf(10, 3))
  return [
    { measure: 'Round trips in series before the reply', figure: String(warm), target: '≤ 2', met: warm <= 2 },
    { measure: '– on an instance new to the thread', figure: String(cold), target: '≤ 5', met: cold <= 5 },
    { measure: '– when another instance ran the last turn', figure: String(stale), target: '≤ 3', met: stale <= 3 },
  ]
}
