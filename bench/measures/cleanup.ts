import { systemClock } from '../../src/record/ports'
import { createInstance } from '../rig/instance'
import { addChats } from '../rig/past-chats'
import { samplesOf } from '../rig/sampling'
import type { Stack } from '../rig/stack'
import { ratioRow, type Measure } from '../table'

const EXPIRED_THREADS = 5
const longAgo = { ...systemClock, now: () => Date.now() - 31 * 86_400_000 }

/** The storage requests of the cleanup timer, with the same work to do beside so many idle threads and ten times more. */
export async function cleanupRequests(stack: Stack, idle: number) {
  async function run() {
    await addChats(stack, { chats: EXPIRED_THREADS, clock: longAgo })
    return (await stack.count(createInstance(stack).cleanUp)).total
  }
  // The first run makes the containers.
  await createInstance(stack).cleanUp()
  await addChats(stack, { chats: idle })
  const few = await run()
  await addChats(stack, { chats: idle * 9 })
  return { few, many: await run() }
}

export const cleanup: Measure = async (stack) => {
  const idle = samplesOf(100, 5)
  const { few, many } = await cleanupRequests(stack, idle)
  return [
    ratioRow(`Requests of cleanup, ${idle * 10} idle threads against ${idle}`, many / few, 1.1, `${many} : ${few}`),
  ]
}
