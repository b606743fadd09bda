import type { ToolContext } from 'turnkeep'

export interface RefundRequest {
  order: string
  cents: number
  reason: string
  askedBy?: string
  approvedBy: string[]
}

export interface Refund extends RefundRequest {
  id: string
  paidAt: string
}

export const dollars = (cents: number): string =>
  (cents / 100).toLocaleString('en-US', { style: 'currency', currency: 'USD' })

/** The client of the payments service. */
export class Payments {
  constructor(private readonly url: string) {}

  async refund(request: RefundRequest, context: ToolContext): Promise<Refund> {
    // A connection that breaks here is an unknown outcome without being told, so its error is let through.
    const response = await fetch(`${this.url}/refunds`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': context.idempotencyKey },
      body: JSON.stringify({ ...request, operationId: context.operationId }),
      signal: context.abortSignal,
    })
    // A 5xx may come after the money has moved. A plain error would tell the model that it has not.
    if (response.status >= 500) throw context.outcomeUnknown(`Payments answered ${response.status}.`)
    if (!response.ok) throw new Error(await response.text())
    return response.json().catch(() => {
      throw context.outcomeUnknown('Payments accepted the refund, but its answer could not be read.')
    })
  }

  async list(filter: { order: string } | { from: string; to: string }): Promise<Refund[]> {
    const signal = AbortSignal.timeout(5000)
    const response = await fetch(`${this.url}/refunds?${new URLSearchParams(filter)}`, { signal })
    if (!response.ok) throw new Error(`Payments answered ${response.status}.`)
    return response.json()
  }

  async refundedOf(order: string): Promise<number> {
    return total(await this.list({ order }))
  }
}

export const total = (refunds: Refund[]): number => refunds.reduce((sum, { cents }) => sum + cents, 0)
