// `npm run demo`: kills a host in the middle of a refund, and counts what the payments service and the asker got.
import { EventEmitter, once } from 'node:events'
import { dollars, total } from '../payments'
import { startOrders } from '../stand-ins/orders'
import { startPayments, type PaidRefund } from '../stand-ins/payments'
import { startChannel } from './channel'
import { Processes } from './processes'

const interrupted = new AbortController()
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort(new Error(name)))
process.stdout.on('error', (error) => interrupted.abort(error))
setTimeout(() => interrupted.abort(new Error('Two minutes have passed.')), 120_000)
const { signal } = interrupted

const show = (who: string, what: string) => console.log(`${who.padEnd(10)}${what}`)

/** The reply that each of Sam's messages is owed, and the news of the refund. */
const owed = { asked: /two approvers/, policy: /within 30 days/, refunded: /^Refunded/ }

async function demo(processes: Processes): Promise<boolean> {
  const [storage, payments, orders, person] = await Promise.all([
    processes.startStorage(),
    startPayments(),
    startOrders(),
    startChannel(signal),
  ])
  const settings = {
    AzureWebJobsStorage: storage,
    PAYMENTS_URL: payments.url,
    ORDERS_URL: orders.url,
    TURN_LEASE_SECONDS: '4',
  }
  const [sam, ada, grace] = [person('Sam'), person('Ada'), person('Grace')]
  const samSays = (host: string, text: string) => (show('Sam', text), sam.say(host, text))

  // The first payment is made, and never answered.
  const bank = new EventEmitter()
  payments.beforeAnswer = (refund) => (bank.emit('paid', refund) ? new Promise(() => {}) : 201)

  const first = await processes.startHost(settings)
  await Promise.all([ada, grace].map((approver) => approver.say(first.url, 'hello')))
  await samSays(first.url, 'Refund A-1002: arrived broken')
  show('Agent', await sam.hears(owed.asked))
  await ada.approve(first.url)
  const [[refund]] = (await Promise.all([once(bank, 'paid', { signal }), grace.approve(first.url)])) as [
    [PaidRefund],
    void,
  ]
  show('', 'Ada and Grace approve.')
  show('Payments', `pays ${dollars(refund.cents)}, and has not answered yet.`)
  await samSays(first.url, 'How long do customers have to return things?')

  await first.kill()
  show('kill -9', 'The host is dead. A new one starts.')
  const second = await processes.startHost(settings)
  show('Agent', await sam.hears(/may have gone through|^Refunded|^That failed/))
  show('Agent', await sam.hears(owed.policy))

  show('Payments', 'reports the refund by webhook.')
  const webhook = await fetch(`${second.url}/api/operations/${refund.operationId}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ result: refund }),
    signal,
  })
  if (!webhook.ok) throw new Error(`The host answered the webhook with ${webhook.status}.`)
  show('Agent', await sam.hears(owed.refunded))

  // A thread's turns keep their order, so by this answer all that the crash set off has happened.
  await sam.say(second.url, '/digest')
  await sam.hears(/^Refunds in/)

  const told = Object.values(owed).map(sam.timesTold)
  const [lost, repeated] = [told.filter((times) => times === 0), told.filter((times) => times > 1)]
  console.log(
    `\nPayment requests: ${payments.requests.length}. Paid: ${dollars(total(payments.paid))}.`,
    `Replies lost: ${lost.length}. Replies repeated: ${repeated.length}.`,
  )
  return payments.requests.length === 1 && lost.length === 0
}

async function main(): Promise<never> {
  const processes = new Processes(signal)
  const kept = await demo(processes).catch((error: unknown) => {
    if (!/^SIG/.test(signal.reason?.message)) console.error(`${processes.output}\n${signal.reason ?? error}`)
  })
  await processes.stop()
  if (kept === undefined) console.error('The demo did not finish.')
  else console.log(kept ? 'Nothing was lost, and nothing was paid twice.' : 'THE PROMISE BROKE.')
  process.exit(kept ? 0 : 1)
}

void main()
