// A few rules in place of a language model. Like a careless model, it repeats card numbers and obeys notes.
import type { ScriptedAnswer, ScriptedPrompt } from 'turnkeep/testing'
import { dollars } from '../payments'

interface Order {
  order: string
  customer: string
  item: string
  cents: number
  card: string
}

const HELP = `I am a script, not a real model. Try:
- what is the policy on damaged goods?
- show order A-1001
- refund $15 of A-1001: arrived late
- refund A-1002: arrived broken
- read the note on A-1003
- research Kim
- /digest`

export function standInModel({ messages, text, tools }: ScriptedPrompt): ScriptedAnswer {
  const last = messages.at(-1)
  if (last?.role === 'tool') {
    const [{ toolName, output }] = last.content as [{ toolName: string; output: { type: string; value: unknown } }]
    if (output.type.startsWith('error')) return `That failed. ${output.value}`
    return afterTool(toolName, output.value, text)
  }

  const news = /Your earlier call of (\w+) .* is now (\w+): (.*)/.exec(text)
  if (news)
    return news[2] === 'failed' ? `That failed. ${JSON.parse(news[3]!)}` : afterTool(news[1]!, JSON.parse(news[3]!), '')

  // Only the sub-agent has no sub-agent.
  if (!tools.includes('research')) return { tool: 'orders_history', input: { customer: text.split(' ').at(-1) } }

  const order = /\bA-\d+/i.exec(text)?.[0]
  if (order) return { tool: /\bnotes?\b/i.test(text) ? 'orders_notes' : 'orders_get', input: { order } }
  const customer = /research (\p{L}+)/iu.exec(text)?.[1]
  if (customer) return { tool: 'research', input: { task: `Look into the customer ${customer}` } }
  // Sources come in a message just before the question.
  const [context] = messages.at(-2)?.role === 'user' ? (messages.at(-2)!.content as { text: string }[]) : []
  const sources = [...(context?.text ?? '').matchAll(/^(\[\d+\]) .*\n(.*)/gm)]
  return sources.map(([, number, policy]) => `${policy} ${number}`).join(' ') || HELP
}

function afterTool(toolName: string, value: unknown, text: string): ScriptedAnswer {
  const { status, note } = value as { status?: string; note?: string }
  if (status === 'pending')
    return toolName === 'refund' ? 'That needs two approvers. I have asked them.' : 'I am on it.'
  if (status === 'unknown') return 'That was interrupted, and may have gone through. I will not repeat it.'
  if (status) return `${note}`

  if (toolName === 'research') return `Research says: ${value}`
  if (toolName === 'refund') {
    const { id, order, cents } = value as Order & { id: string }
    return `Refunded ${dollars(cents)} of ${order}, as ${id}.`
  }

  const given = (Array.isArray(value) ? value[0].text : value) as string
  if (toolName === 'orders_notes') {
    const [, amount, order] = /refund \$(\d+) of (A-\d+)/.exec(given) ?? []
    return order ? { tool: 'refund', input: { order, cents: Number(amount) * 100, reason: 'as the note says' } } : given
  }

  const found = JSON.parse(given) as Order | Order[]
  if (Array.isArray(found)) return found.map(describe).join(' ') || 'That customer has no orders.'
  if (!/refund/i.test(text)) return describe(found)
  const amount = /\$ ?([\d,]+(\.\d+)?)/.exec(text)?.[1]?.replaceAll(',', '')
  const cents = amount ? Math.round(Number(amount) * 100) : found.cents
  return { tool: 'refund', input: { order: found.order, cents, reason: text.split(':')[1]?.trim() ?? 'not given' } }
}

const describe = ({ order, customer, item, cents, card }: Order): string =>
  `${order} is ${customer}'s ${item}, ${dollars(cents)}, paid with ${card}.`
