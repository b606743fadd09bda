// Activities are stored before their turn runs, and tokens must not be. So a token is handed to the token service
// first, and a stand-in takes its place. The messages function loads this file, which must not import the SDK.
import { z } from 'zod'
import { hasCode } from '../../../errors'
import type { Acknowledgement, Inbound } from '../../bot/incoming/inbound'

export const WITHHELD = 'withheld-by-turnkeep'

const text = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cs}*$/u)
  .optional()
  .catch(undefined)
const carrierSchema = z.object({ id: text, connectionName: text, token: z.string().min(1) })

interface Fields {
  type?: unknown
  name?: unknown
  value?: { token?: unknown; authentication?: { token?: unknown } } | null
}

/** The part of an activity that holds a token. Cards and message extensions send theirs beside the request. */
function carrierOf({ type, name, value }: Fields): { token?: unknown } | undefined {
  if (name === 'signin/tokenExchange' || name === 'tokens/response') return value ?? undefined
  return type === 'invoke' ? value?.authentication : undefined
}

export function withoutTokens<T>(activity: T): T {
  if (!carrierOf(activity as Fields)?.token) return activity
  const copy = structuredClone(activity)
  carrierOf(copy as Fields)!.token = WITHHELD
  return copy
}

/**
 * Exchanges the activity's single sign-on token, if it has one. Each of a user's devices sends the same exchange, so
 * they get one `inputId`. A `refusal` makes the client ask for consent or show the card, and needs no turn.
 */
export async function exchangeToken(inbound: Inbound): Promise<{ inputId?: string; refusal?: Acknowledgement }> {
  const { activity, user, channel, conversation } = inbound
  const { id, connectionName, token } = carrierSchema.safeParse(carrierOf(activity as Fields)).data ?? {}
  if (activity.type !== 'invoke' || !user || !token || !connectionName) return {}
  const owner = { channelId: conversation.channelId, userId: user.id, connectionName }
  const exchanged = await channel.tokens.exchange(owner, token).catch((error: unknown) => {
    if (!hasCode(error, 'token_service_unavailable')) throw error
  })
  if (activity.name !== 'signin/tokenExchange') return {}
  if (exchanged) return { inputId: id && JSON.stringify([activity.name, user.id, id]) }
  return { refusal: { status: 412, body: { id, connectionName, failureDetail: 'The exchange failed.' } } }
}
