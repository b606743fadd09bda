import { z } from 'zod'
import { DeliveryError } from '../../../engine/ports'
import type { ServiceAnswer } from '../bot-service'

/** The connector answered, and said no. */
export class ConnectorRefusal extends DeliveryError {
  streamTimedOut = false

  constructor(
    readonly status: number,
    ...refusal: ConstructorParameters<typeof DeliveryError>
  ) {
    super(...refusal)
  }
}

const goneCodes = /BotNotInConversationRoster|ConversationBlockedByUser|MessageWritesBlocked|ConversationNotFound/i

// Only the code is repeated in errors and logs. The message beside it may quote what was sent.
const errorBody = z.object({ error: z.object({ code: z.string().regex(/^[\w.-]{1,80}$/) }) })

export function refusalOf({ status, headers, data }: ServiceAnswer): ConnectorRefusal {
  // Teams puts some of these codes inside a message that is itself JSON.
  const gone = status === 403 || status === 404 ? goneCodes.exec(JSON.stringify(data))?.[0] : undefined
  const code = gone ?? errorBody.safeParse(data).data?.error.code
  const message = `The channel answered ${status}${code ? ` ${code}` : ''}.`
  if (gone) return new ConnectorRefusal(status, 'gone', message)
  // Teams tells the ends of a stream apart only by their messages. The first is the Stop button.
  const says = (words: RegExp): boolean => status === 403 && words.test(JSON.stringify(data))
  if (says(/cancell?ed by (the )?user/i)) return new ConnectorRefusal(status, 'stopped', message)
  if (says(/exceeded streaming time/i)) {
    return Object.assign(new ConnectorRefusal(status, 'refused', message), { streamTimedOut: true })
  }
  // A 401 passes once the bot's token is renewed.
  const passing = status >= 500 || [401, 408, 412, 429].includes(status)
  if (!passing) return new ConnectorRefusal(status, 'refused', message)
  return new ConnectorRefusal(status, 'retry', message, retryAfterMs(headers.get('retry-after')))
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | null): number | undefined {
  if (!header) return undefined
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()
  return Number.isFinite(ms) ? Math.max(0, Math.ceil(ms)) : undefined
}
