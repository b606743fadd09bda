// What a turn's replies need on their way to its conversation: whom they are for, and what they take the place of.
import type { ActiveTurn, Head, InputBody, Reply } from '../../record/head'

const ADAPTIVE_CARD = 'application/vnd.microsoft.card.adaptive'

/** The Adaptive Card that a reply carries, if it does. */
export function cardIn(reply: Reply): object | undefined {
  const { attachments } = (reply.kind === 'activity' ? reply.activity : {}) as { attachments?: unknown }
  const list = (Array.isArray(attachments) ? attachments : []) as ({ contentType?: string; content?: object } | null)[]
  return list.find((attached) => attached?.contentType === ADAPTIVE_CARD)?.content
}

const isMessage = (reply: Reply): boolean =>
  reply.kind !== 'activity' || ((reply.activity as { type?: unknown }).type === 'message' && !reply.target)

export function addressed({ chat }: Head, { input, stream }: ActiveTurn, body: InputBody, given: Reply[]): Reply[] {
  const said = stream ? given.filter((reply) => reply.kind !== 'text' || reply.text.trim() !== '') : given
  const replacing = body.replaces === undefined ? undefined : said.find(cardIn)
  // A stream can be ended only by a message, and not by the edit of another.
  const endsStream = said.length > 0 && said[0] !== replacing
  const replies: Reply[] = stream && !endsStream ? [{ kind: 'text', text: 'Done.' }, ...said] : said
  const to = input.user && { id: input.user.id, name: input.user.name }
  // In a group, nobody is watching for what comes long after it was asked for.
  const isLate = input.kind !== 'message' && input.kind !== 'activity'
  const mentioning = chat.conversation?.isGroup && isLate && to ? replies.find(isMessage) : undefined
  return replies.map((reply, index) => ({
    ...reply,
    ...(index === 0 && stream && { stream: stream.state }),
    ...(reply.suggestions && { to }),
    ...(reply === mentioning && { to, mentions: true as const }),
    ...(reply === replacing && { replaces: body.replaces }),
  }))
}
