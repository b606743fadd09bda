import type { OutboundMessage, Reply } from '../../../record/head'
import type { BotAddress } from '../address'
import { ADAPTIVE_CARD, approvalCards } from '../approvals/approval-card'
import type { OpenStream } from './live-reply'
import { splitText } from './split-text'

/** An activity without its envelope. `$stream` names the stream that it should end, and is never sent. */
export type Outgoing = Record<string, unknown> & { $stream?: OpenStream }

type Rendered = OutboundMessage & { body: Outgoing }

export function renderReply(reply: Reply, address: BotAddress): Rendered[] {
  if (reply.kind === 'approval') return approvalCards(reply, address.channelId).map((card) => ({ body: holding(card) }))
  if (reply.kind === 'text') {
    const $stream = reply.stream as OpenStream | undefined
    return splitText(reply.text).map((text, index) => ({
      body: { type: 'message', text, ...(index === 0 && $stream && { $stream }) },
    }))
  }

  const { id, target } = reply
  const given = reply.activity as Outgoing
  const body = given.type === 'AdaptiveCard' ? holding(given) : { ...given, type: given.type ?? 'message' }
  const splits = body.type === 'message' && typeof given.text === 'string' && !target
  const parts = splits ? splitText(given.text as string) : []
  if (parts.length < 2) return [{ body, id, target }]
  // Cards and buttons follow the text that introduces them.
  const leading = parts.slice(0, -1).map((text) => ({ body: { type: 'message', textFormat: given.textFormat, text } }))
  return [...leading, { body: { ...body, text: parts.at(-1) }, id }]
}

const holding = (card: object): Outgoing => ({
  type: 'message',
  attachments: [{ contentType: ADAPTIVE_CARD, content: card }],
})
