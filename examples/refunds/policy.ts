import type { Origin, Source } from 'turnkeep'
import { dollars } from './payments'

export const LIMIT_CENTS = 100_00

/** In Teams, these are Entra object ids. */
export const APPROVERS = ['ada', 'grace', 'linus']

const policies = [
  {
    about: /damage|broken|faulty/i,
    title: 'Damaged goods',
    url: 'https://policies.example.com/refunds#damaged',
    text: 'Goods that arrive damaged are refunded in full, and need not be sent back.',
  },
  {
    about: /return|how long|days|unused/i,
    title: 'Returns',
    url: 'https://policies.example.com/refunds#returns',
    text: 'Unused goods can be returned within 30 days of delivery.',
  },
  {
    about: /approv|limit/i,
    title: 'Approval',
    url: 'https://policies.example.com/refunds#approval',
    text: `Refunds above ${dollars(LIMIT_CENTS)} on one order need two approvers other than the person who asks.`,
  },
]

/** Put your own search here. */
export function findPolicies(question: string): Source[] {
  return policies.filter(({ about }) => about.test(question)).map(({ title, url, text }) => ({ title, url, text }))
}

/** What the team and its own systems write. A customer's note is not here, and nor is anything that is added later. */
const OUR_OWN = [
  ...['orders_get', 'orders_history', 'research', 'refund'].map((name) => `tool ${name}`),
  ...policies.map(({ title }) => `source ${title}`),
  // The payments service's reports, and the digest.
  'operation refund',
  'operation (proactive message)',
]

export const isOutside = ({ kind, name }: Origin): boolean => !OUR_OWN.includes(`${kind} ${name}`)
