// A payments service that ignores idempotency keys, so that a repeated request would show as a second payment.
import { json } from 'node:stream/consumers'
import { dollars, total, type Refund, type RefundRequest } from '../payments'
import { LIMIT_CENTS } from '../policy'
import { orders } from './orders'
import { serve, type Served } from './serve'

export type PaidRefund = Refund & { operationId: string }

export interface PaymentsStandIn extends Served {
  /** Every request to pay, the refused ones too. */
  requests: RefundRequest[]
  paid: PaidRefund[]
  now(): Date
  /** Runs once the money has moved, and gives the status of the answer. */
  beforeAnswer(refund: PaidRefund): number | Promise<number>
}

export async function startPayments(): Promise<PaymentsStandIn> {
  function list(query: URLSearchParams): Refund[] {
    const { order, from = '', to = '' } = Object.fromEntries(query)
    return payments.paid.filter((paid) => (order ? paid.order === order : paid.paidAt >= from && paid.paidAt <= to))
  }

  function refusal({ order, cents, approvedBy }: RefundRequest): string | undefined {
    const bought = orders.find((one) => one.order === order)
    if (!bought) return `There is no order ${order}.`
    const refunded = total(list(new URLSearchParams({ order })))
    const left = bought.cents - refunded
    if (cents > left) return `Only ${dollars(left)} of ${order} is left to refund.`
    // Two conversations can each pass the agent's own check at the same moment. Only the books see both.
    const lacksApproval = refunded + cents > LIMIT_CENTS && new Set(approvedBy).size < 2
    return lacksApproval ? `Refunds above ${dollars(LIMIT_CENTS)} on ${order} need two approvers.` : undefined
  }

  const served = await serve(async (request, response) => {
    if (request.method === 'GET')
      return response.end(JSON.stringify(list(new URL(request.url!, served.url).searchParams)))

    const asked = (await json(request)) as RefundRequest & { operationId: string }
    payments.requests.push(asked)
    const why = refusal(asked)
    if (why) return response.writeHead(422).end(why)
    const refund = { ...asked, id: `R-${payments.paid.length + 1}`, paidAt: payments.now().toISOString() }
    payments.paid.push(refund)
    response.writeHead(await payments.beforeAnswer(refund)).end(JSON.stringify(refund))
  })
  const payments: PaymentsStandIn = {
    ...served,
    requests: [],
    paid: [],
    now: () => new Date(),
    beforeAnswer: () => 201,
  }
  return payments
}
