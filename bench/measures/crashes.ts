// What becomes of a payment when its instance is killed, and when messages overlap. Every setting is at its default.
import { openShop } from '../rig/shop'
import { toolRequest } from '../rig/stack'
import type { Measure } from '../table'

const MESSAGES = 20
const LIMIT_SECONDS = 120

export const crashes: Measure = async function* (stack, contender) {
  const shop = await openShop(stack, contender)

  async function killed(measure: string, tool: string, when: (kill: () => Promise<void>) => void) {
    const chat = stack.chat()
    await new Promise<void>((resolve) => {
      when(async () => {
        shop.onPayment = stack.onPrompt = undefined
        stack.modelMs = 0
        resolve(await shop.crash())
      })
      void shop.order(chat, tool)
    })
    return { measure, figure: await shop.outcome([chat], 1, LIMIT_SECONDS) }
  }

  try {
    yield await killed('Killed just after a payment', 'pay', (kill) => (shop.onPayment = kill))
    yield await killed('– if the payment service honours keys', 'keyedPay', (kill) => (shop.onPayment = kill))
    yield await killed('– a second later, while the model answers', 'pay', (kill) => {
      stack.modelMs = 5000
      shop.onPayment = () => void setTimeout(kill, 1000)
    })

    const [chat, other] = [stack.chat(), await shop.start(1)]
    await other.say(stack.chat())
    stack.modelMs = 300
    for (let n = 0; n < MESSAGES; n++) void shop.order(chat, 'pay', n % 2)
    const figure = await shop.outcome([chat], MESSAGES, LIMIT_SECONDS)
    yield { measure: `${MESSAGES} orders at once in one chat, on two instances`, figure }

    let remembered: number
    const order = toolRequest('pay').slice(0, 40)
    stack.onPrompt = ({ messages }) => (remembered = JSON.stringify(messages).split(order).length - 1)
    await other.say(chat)
    yield { measure: '– of these, in the prompt of the next turn', figure: String(remembered) }
  } finally {
    await shop.close()
  }
}
