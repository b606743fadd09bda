import { getJson } from '../api/request'
import type { Turn } from '../api/shapes'
import { change, threadPath } from '../api/threads'

const LOOKS = 20
const PAUSE_MS = 500

/** Queuing a reply says nothing of the channel, so this waits a while for the delivery, and says how it went. */
export async function sendAgain(threadId: string, turn: number, replyId: string): Promise<string> {
  const deliveries = async (): Promise<Turn['deliveries']> =>
    (await getJson<Turn>(threadPath(threadId, 'turns', turn)).catch(() => undefined))?.deliveries
  const before = await deliveries()
  await change('POST', threadPath(threadId, 'replies', replyId, 'retry'))
  for (let look = 0; before && look < LOOKS; look++) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS))
    const delivery = (await deliveries())?.[before.length]
    if (delivery?.status === 'delivered') return 'The reply was delivered.'
    if (delivery) return `The channel refused the reply again: ${delivery.reason}`
  }
  return 'The reply is queued, and has not been delivered yet. If it cannot be, it will be listed again.'
}
