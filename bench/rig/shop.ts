// A contender that takes payments, with the channel and the payment service around it.
import { setTimeout as sleep } from 'node:timers/promises'
import { sendJson, startJsonServer } from '../../test/support/json-server'
import { waitFor } from '../../test/support/wait-for'
import { startApp, type App, type AppName } from './apps'
import { toolRequest, type Chat, type Stack } from './stack'

/** About as long as Bot Service waits for a bot. */
const CHANNEL_WAITS_MS = 15_000
/** For a second payment or answer to show itself. */
const SETTLE_MS = 3000

export type Shop = Awaited<ReturnType<typeof openShop>>

export async function openShop(stack: Stack, contender: AppName) {
  const keys = new Set<string>()
  const payments = await startJsonServer<{ key?: string }>(async ({ key }, _request, response) => {
    if (key === undefined || !keys.has(key)) shop.payments++
    keys.add(key)
    await shop.onPayment?.()
    sendJson(response, 200, {})
  })

  const instances: Promise<App>[] = []
  const start = (n: number) =>
    (instances[n] = startApp(stack, contender, { PAYMENTS_URL: payments.url, INSTANCE: `${n}`, ORDERED: 'true' }))

  const shop = {
    payments: 0,
    /** Runs after a payment has been made, and before its caller hears of that. */
    onPayment: undefined as (() => unknown) | undefined,
    start,

    /** `kill -9`, and a new process in its place. It resolves once the old one is dead. */
    async crash() {
      const dead = instances[0].then(({ host }) => host.kill())
      instances[0] = dead.then(() => start(0))
      await dead
    },

    /** Asks for a payment. The channel delivers the message once more if its request fails while it still waits. */
    async order(chat: Chat, tool = 'pay', instance = 0) {
      const activity = chat.message(toolRequest(tool))
      const deliver = async () => {
        const { host } = await instances[instance]
        return host.post('/api/messages', activity).then(
          ({ ok }) => ok,
          () => false,
        )
      }
      const sentAt = Date.now()
      if (!(await deliver()) && Date.now() - sentAt < CHANNEL_WAITS_MS) await deliver()
    },

    /** Waits for so many answers, or for the time limit. Gives the counts, and the seconds from now to the last. */
    async outcome(chats: Chat[], expected: number, limitSeconds: number) {
      const startedAt = Date.now()
      const answers = () => chats.reduce((sum, chat) => sum + chat.answers(), 0)
      const isDone = await waitFor(() => answers() >= expected, 'the answers', limitSeconds * 1000).catch(() => false)
      const time = isDone ? `, in ${Math.ceil((Date.now() - startedAt) / 1000)} s` : ''
      await sleep(SETTLE_MS)
      const figure = `${shop.payments} paid, ${answers()} answered${time}`
      shop.payments = 0
      return figure
    },

    close: () => Promise.all([payments.stop(), ...instances.map(async (app) => (await app).host.kill())]),
  }
  await (await start(0)).say(stack.chat())
  return shop
}
