// Adds to a turn's replies whom they are for, and which stream or card they take the place of.
import { cardIn, isMessage } from '../../agent/activities'
import type { ActiveTurn, Head, InputBody, Reply } from '../../record/head'
import * as forPeople from '../../words/for-people'

export function addressed({ chat }: Head, { input, stream }: ActiveTurn, body: InputBody, given: Reply[]): Reply[] {
  const said = stream ? given.filter((reply) => reply.kind !== 'text' || reply.text.trim() !== '') : given
  const replacing = body.replaces === undefined ? undefined : said.find(cardIn)
  // A stream can be ended only by a message, and not by the edit of another.
  const endsStream = said.length > 0 && said[0] !== replacing
  const replies: Reply[] = stream && !endsStream ? [{ kind: 'text', text: forPeople.DONE }, ...said] : said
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
