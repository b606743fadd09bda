import { dollars, total, type Payments } from './payments'

/** An hour more than a day, so that nothing is left out when the clocks go back. */
const HOURS = 25

export async function digest(payments: Payments, until: Date): Promise<string> {
  const from = new Date(until.getTime() - HOURS * 3_600_000)
  const refunds = await payments.list({ from: from.toISOString(), to: until.toISOString() })
  const lines = refunds.map(({ order, cents, approvedBy }) => {
    const approval = approvedBy.length > 0 ? `approved by ${approvedBy.join(' and ')}` : 'within the limit'
    return `- ${order}: ${dollars(cents)}, ${approval}`
  })
  return [`Refunds in the last ${HOURS} hours: ${dollars(total(refunds))}.`, ...lines].join('\n')
}
