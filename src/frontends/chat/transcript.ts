// The thread's turns as a chat: each message of the user's with its answer, less those that were replaced.
import { z } from 'zod'
import type { Exchange } from '../../engine/engine-api'
import { eventsOf } from '../../engine/intake/progress'

/** Stored with each input. */
const chatMeta = z.union([
  z.object({ messageId: z.string(), fingerprint: z.string(), hasFiles: z.boolean().optional() }),
  z.object({ decided: z.array(z.string()) }),
])

export type ChatMeta = z.infer<typeof chatMeta>

export interface Round {
  /** Absent if the agent spoke unasked. `firstKey` is the input that first held this place. */
  said?: Extract<ChatMeta, { messageId: string }> & { firstKey: string }
  /** The turn that answered, and those that followed the user's decisions on its calls. */
  exchanges: [Exchange, ...Exchange[]]
}

export const metaOf = (exchange: { meta?: unknown }): ChatMeta | undefined => chatMeta.safeParse(exchange.meta).data

/** An answer is named for its first input, so one that is made again is another message. */
export const answerId = (input: Exchange['input']): string => `answer-${input}`

function approvalsIn(exchange: Exchange): string[] {
  const replies = exchange.status === 'finished' ? exchange.answer.replies : []
  return [
    ...eventsOf(exchange).flatMap(({ event }) =>
      event.type === 'approval' && event.decision === 'requested' ? event.executionId : [],
    ),
    ...replies.flatMap((reply) => (reply.kind === 'approval' ? reply.executionId : [])),
  ]
}

export function roundsOf(exchanges: Exchange[]): Round[] {
  const rounds: Round[] = []
  const placeOf = new Map<string, number>()
  const askedIn = new Map<string, Round>()
  for (const exchange of exchanges) {
    const meta = metaOf(exchange)
    let round = meta && 'decided' in meta ? askedIn.get(meta.decided[0] ?? '') : undefined
    if (round) {
      round.exchanges.push(exchange)
    } else if (meta && 'messageId' in meta) {
      const place = placeOf.get(meta.messageId) ?? rounds.length
      const replaced = rounds[place]?.said?.messageId === meta.messageId ? rounds.splice(place)[0] : undefined
      round = { said: { ...meta, firstKey: replaced?.said?.firstKey ?? String(exchange.input) }, exchanges: [exchange] }
      placeOf.set(meta.messageId, rounds.push(round) - 1)
    } else {
      round = { exchanges: [exchange] }
      rounds.push(round)
    }
    for (const id of approvalsIn(exchange)) askedIn.set(id, round)
  }
  return rounds
}
