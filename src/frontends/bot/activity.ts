// What Bot Service sends, and how an activity is refused.
import { z } from 'zod'
import { isShallow, TOO_DEEP } from '../../http/json'
import { HttpProblem } from '../../http/problems'

// Some channels send null for what others leave out.
const optional = <T extends z.ZodType>(schema: T) =>
  schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional()
const text = optional(z.string())
const label = optional(z.string().max(1024))

/** Ids become parts of keys and of the connector's paths. */
const id = z
  .string()
  .max(1024)
  .refine((value) => value.trim() !== '', 'must not be blank')
  .refine((value) => value.isWellFormed() && !/^\.\.?$/.test(value), 'is not a usable id')
const optionalId = optional(z.union([z.literal('').transform(() => undefined), id]))

const account = z.looseObject({ id: optionalId, name: label, aadObjectId: label, tenantId: label })

/** What Turnkeep reads of an activity. Every other field passes through, for hosted bots. */
export const activitySchema = z
  .looseObject({
    // A hand-written "Message" would otherwise be acknowledged as an unknown type.
    type: id.transform((type) => (/^(message|invoke)$/i.test(type.trim()) ? type.trim().toLowerCase() : type)),
    id: optionalId,
    channelId: id,
    serviceUrl: label,
    conversation: z.looseObject({
      id,
      conversationType: label,
      isGroup: optional(z.boolean()),
      tenantId: label,
    }),
    from: optional(account),
    recipient: optional(account),
    deliveryMode: text,
    name: text,
    action: text,
    text,
    value: z.unknown().optional(),
    attachments: optional(
      z.array(
        z.looseObject({ contentType: z.string(), name: text, contentUrl: text, content: z.unknown().optional() }),
      ),
    ),
    entities: optional(z.array(z.unknown())),
    membersAdded: optional(z.array(account)),
    membersRemoved: optional(z.array(account)),
    channelData: z.unknown().optional(),
  })
  .refine((activity) => isShallow(activity), TOO_DEEP)

export type Activity = z.output<typeof activitySchema>

export const TEAMS = 'msteams'
/** The channels in which the client, and not the channel, says who is speaking. */
export const SELF_DECLARED = ['directline', 'directlinespeech', 'webchat']

/** `msteams:COPILOT` is a product within the channel `msteams`. */
export const channelOf = ({ channelId }: { channelId: string }): string => channelId.split(':')[0] ?? channelId

const productInfo = z.object({ type: z.string().regex(/^ProductInfo$/i), id: z.string() })
const productContext = z.object({ productContext: z.string() })

/** Microsoft 365 Copilot speaks as Teams, and names itself in an entity, the channel's data or the channel's id. */
export function isFromCopilot(activity: Activity): boolean {
  const products = [
    ...(activity.entities ?? []).map((entity) => productInfo.safeParse(entity).data?.id),
    productContext.safeParse(activity.channelData).data?.productContext,
    activity.channelId.split(':')[1],
  ]
  return channelOf(activity) === TEAMS && products.some((product) => product?.toUpperCase() === 'COPILOT')
}

export const expectsReplies = (activity: Activity): boolean => activity.deliveryMode === 'expectReplies'

/** Whether the sender waits for the answer in the HTTP response. */
export const isAnsweredInline = (activity: Activity): boolean => expectsReplies(activity) || activity.type === 'invoke'

const teamsData = z.object({ tenant: z.object({ id: z.string().max(1024) }) })

const named = z.object({ name: z.string() }).optional().catch(undefined)
const places = z.object({ team: named, channel: named }).optional().catch(undefined)
const MAX_TITLE_LENGTH = 200

/** A group's name. In a team that is the names of the team and the channel, as far as the activity has them. */
export function titleOf({ conversation, channelData }: Activity): string | undefined {
  const { team, channel } = places.parse(channelData) ?? {}
  const names = [team, channel, named.parse(conversation)].map((place) => place?.name.replace(/\s+/g, ' ').trim())
  return [...new Set(names.filter(Boolean))].join(' / ').slice(0, MAX_TITLE_LENGTH).toWellFormed() || undefined
}

/** Every tenant that the activity names, the sender's first. */
export function tenantsOf({ from, conversation, channelData }: Activity): string[] {
  const named = [from?.tenantId, conversation.tenantId, teamsData.safeParse(channelData).data?.tenant.id]
  return named.filter((tenant): tenant is string => Boolean(tenant))
}

/** An activity that is not taken. */
export class ActivityRefusal extends HttpProblem {
  override name = 'ActivityRefusal'

  constructor(status: number, code: string, message: string) {
    super(status, code, message, status === 401 ? { 'www-authenticate': 'Bearer' } : {})
  }
}

export const unknownInvoke = (): ActivityRefusal =>
  new ActivityRefusal(501, 'invoke_not_implemented', 'This agent does not handle that invoke.')
