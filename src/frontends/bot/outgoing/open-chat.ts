// Opens the bot's own chat with someone, which Teams allows once the app is installed for them or for their team.
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import type { User } from '../../../engine/door/door'
import { normalUserId } from '../../../engine/door/ids'
import type { OwnChat } from '../../../engine/ports'
import { TEAMS } from '../activity'
import { pathSegment, refusalOf, type BotAddress, type BotService, type ServiceRequest } from '../bot-service'

const ATTEMPTS = 3
const LONGEST_PAUSE_MS = 3000

const id = z.string().min(1).max(1024)
const label = id.optional().catch(undefined)
const member = z.object({ id, name: label, aadObjectId: label, objectId: label })

/** Gives nothing if the connector refuses, or stays unavailable. */
async function ask(service: BotService, address: BotAddress, request: ServiceRequest): Promise<unknown> {
  for (let attempt = 1; ; attempt++) {
    const answer = await service.request(address, request, AbortSignal.timeout(4000)).catch(() => undefined)
    if (answer && answer.status < 300) return answer.data
    const refusal = answer && refusalOf(answer)
    if (attempt === ATTEMPTS || (refusal && refusal.kind !== 'retry')) return undefined
    await sleep(Math.min(refusal?.retryAfterMs ?? attempt * 300, LONGEST_PAUSE_MS))
  }
}

export async function openChat(service: BotService, from: BotAddress, person: User): Promise<OwnChat | undefined> {
  const { serviceUrl, channelId, bot, tenantId, unsigned } = from
  if (channelId !== TEAMS || !service.mayCall(serviceUrl, unsigned)) return undefined

  async function memberOf(conversationId: string): Promise<User | undefined> {
    const url = `v3/conversations/${pathSegment(conversationId)}/members/${pathSegment(person.id)}`
    const found = member.safeParse(await ask(service, from, { method: 'get', url })).data
    return found && { id: found.id, name: found.name, aadObjectId: found.aadObjectId ?? found.objectId }
  }

  // Teams wants its own id for a person, and a group that they are in can tell that from their Entra id.
  const isEntraId = z.guid().safeParse(person.id).success
  const inGroup = isEntraId && from.type !== 'personal' && (await memberOf(from.conversationId.split(';')[0] ?? ''))
  const members = [{ id: (inGroup || person).id }]
  const data = { isGroup: false, bot, members, tenantId, channelData: { tenant: { id: tenantId } } }
  const created = await ask(service, from, { method: 'post', url: 'v3/conversations', data })
  const conversationId = z.object({ id }).safeParse(created).data?.id
  if (!conversationId) return undefined

  const known = inGroup || (person.aadObjectId ? undefined : await memberOf(conversationId))
  const aadObjectId = known?.aadObjectId ?? (isEntraId ? normalUserId(person.id) : person.aadObjectId)
  return {
    conversation: { channelId, conversationId, user: { ...person, ...known, aadObjectId, tenantId } },
    address: { serviceUrl, channelId, conversationId, bot, type: 'personal', tenantId, unsigned },
  }
}
