// Orders that arrive as the model goes away for a minute. Every setting is at its default.
import { setTimeout as sleep } from 'node:timers/promises'
import { openShop } from '../rig/shop'
import type { Measure } from '../table'

const ORDERS = 5
const OUTAGE_MS = 60_000
const LIMIT_SECONDS = 90

export const outage: Measure = async function* (stack, contender) {
  const shop = await openShop(stack, contender)

  async function withoutModel(halfWay?: () => Promise<void>) {
    const chats = Array.from({ length: ORDERS }, stack.chat)
    stack.modelDoes = { status: 503 }
    for (const chat of chats) void shop.order(chat)
    await Promise.all([sleep(OUTAGE_MS), sleep(OUTAGE_MS / 2).then(halfWay)])
    stack.modelDoes = {}
    return shop.outcome(chats, ORDERS, LIMIT_SECONDS)
  }

  try {
    yield { measure: `${ORDERS} orders, and no model for a minute`, figure: await withoutModel() }
    yield { measure: '– and the instance is killed half way', figure: await withoutModel(shop.crash) }
  } finally {
    await shop.close()
  }
}
