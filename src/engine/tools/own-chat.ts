// Finds a person's own chat with the bot, or has the channel open one.
import { idsOf } from '../../protocol/calls/approvals'
import { beginChat } from '../../protocol/inputs/address'
import type { Address, Head } from '../../record/head'
import { indexPrefix } from '../../record/indexes/index-keys'
import { isOfChannel, normalUserId, threadIdFor } from '../../record/names'
import { servesTask } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import type { User } from '../../record/views'
import { findThreads } from '../../threads/directory'
import { keysUnder } from '../../threads/erase'
import { throughIndex } from '../../threads/finding/entries'
import type { OwnChat } from '../ports'
import type { ThreadScope } from '../run/turn-context'
import type { Services } from '../services'
import { commitAndWake } from '../wake-ups'

export const isReachable = ({ chat }: Head): boolean => chat.address !== undefined && !chat.uninstalled

const RECENT_CHATS = 20
const MAX_WAYS = 3
const WAYS_KEPT_MS = 10 * 60_000

/** The addresses of recent conversations, one for each organisation. A group's is better, since it knows its members. */
async function findWays({ records, channel: { opensChatsIn } }: Services): Promise<Address[]> {
  if (opensChatsIn === undefined) return []
  const heads: Head[] = []
  for await (const keys of keysUnder(records.storage, indexPrefix('activity'))) {
    const recent = keys.filter((key) => isOfChannel(key, opensChatsIn)).slice(0, RECENT_CHATS)
    const threads = await Promise.all(recent.map((key) => throughIndex(records, key)))
    heads.push(...threads.flatMap((thread) => (thread && isReachable(thread.head) ? thread.head : [])))
    if (heads.length > 0) break
  }
  const ways = new Map<unknown, Address>()
  for (const { address = {}, conversation } of heads.map(({ chat }) => chat)) {
    if (!ways.has(address.tenantId) || conversation?.isGroup) ways.set(address.tenantId, address)
  }
  return [...ways.values()].slice(0, MAX_WAYS)
}

const knownWays = new WeakMap<object, { ways: Address[]; until: number }>()

/** A schedule may write to thousands of people, so an instance looks for the ways only now and then. */
async function waysOf(services: Services): Promise<Address[]> {
  const { records, clock } = services
  const known = knownWays.get(records)
  if (known && known.until > clock.now()) return known.ways
  const ways = await findWays(services)
  if (ways.length > 0) knownWays.set(records, { ways, until: clock.now() + WAYS_KEPT_MS })
  return ways
}

/**
 * The new chat is a thread like any other, so it is found next time, and is erased with its owner. A task or a schedule
 * has no address to start `from`, and borrows one.
 */
export async function openChatWith(services: Services, user: User, from?: Address): Promise<Thread | undefined> {
  let opened: OwnChat | undefined
  for (const address of from ? [from] : await waysOf(services))
    opened ??= await services.channel.openChat?.(address, user)
  if (!opened) return undefined
  const id = threadIdFor(opened.conversation.channelId, opened.conversation.conversationId)
  await commitAndWake(services, id, (draft) => beginChat(draft, opened.conversation, opened.address))
  const chat = await services.records.read(id)
  return isReachable(chat.head) ? chat : undefined
}

/** User ids mean something only within this thread's channel or, if it has none, where a channel vouches for them. */
export async function ownChatOf(scope: ThreadScope, user: User): Promise<Thread | undefined> {
  const { services, thread } = scope
  const userId = normalUserId(user.id)
  const { address, conversation } = thread.head.chat
  const channelId = address && !servesTask(thread.head) ? conversation?.channelId : undefined
  const known = (await findThreads(services.records, { userId, botChats: true })).items.find(({ head }) => {
    const { user: owner, channelId: theirs } = head.chat.conversation ?? {}
    const isTheirs = channelId ? theirs === channelId : !services.channel.isSelfDeclared?.(head.chat.address ?? {})
    return isReachable(head) && idsOf(owner).includes(userId) && isTheirs
  })
  return known ?? openChatWith(services, user, channelId ? address : undefined)
}
