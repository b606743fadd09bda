// The approvals and forms that wait for one person, for those who answer on the web.
import pMap from 'p-map'
import { idsOf, idsOfConsent, overlap } from '../../protocol/calls/approvals'
import { approvalReplyOf } from '../../protocol/replies/card-copies'
import { callsIn } from '../../record/calls'
import type { Records } from '../../record/commits/records'
import type { ApprovalReply } from '../../record/head'
import { ASKED, askedPlace, indexPrefix } from '../../record/indexes/index-keys'
import type { Thread } from '../../record/thread'
import type { User } from '../../record/views'
import { findThreads } from '../../threads/directory'
import { keysUnder } from '../../threads/erase'
import { HEADS_AT_ONCE, throughIndex } from '../../threads/finding/entries'

const MAX_THREADS = 200

/** A request may name someone by their id in Teams. Their own chat there ties that to the Entra id of their token. */
export async function asKnownInChats(records: Records, user: User): Promise<User> {
  const { aadObjectId: userId } = user
  const { items = [] } = userId ? await findThreads(records, { userId, botChats: true }) : {}
  const owners = items.map(({ head }) => head.chat.conversation?.user)
  return { ...user, id: owners.find((owner) => owner?.aadObjectId?.toLowerCase() === userId)?.id ?? user.id }
}

async function threadsUnder(records: Records, place: string): Promise<Thread[]> {
  const threads: Thread[] = []
  for await (const keys of keysUnder(records.storage, indexPrefix(place))) {
    for (let start = 0; start < keys.length && threads.length < MAX_THREADS; start += MAX_THREADS) {
      const read = (key: string): Promise<Thread | undefined> => throughIndex(records, key)
      const found = await pMap(keys.slice(start, start + MAX_THREADS), read, { concurrency: HEADS_AT_ONCE })
      threads.push(...found.filter((thread) => thread !== undefined))
    }
    if (threads.length >= MAX_THREADS) break
  }
  return threads
}

type WaitingRequest = ApprovalReply & { askedOf?: string[] }

/** The oldest comes first. With no user it gives everyone's, each with the ids of those who are asked. */
export async function requestsFor(records: Records, user: User | undefined): Promise<WaitingRequest[]> {
  const ids = user && [...new Set(idsOf(user))]
  const found = await Promise.all((ids?.map(askedPlace) ?? [ASKED]).map((place) => threadsUnder(records, place)))
  const threads = new Map(found.flat().map((thread) => [thread.id, thread]))
  const open = [...threads.values()]
    .flatMap((thread) => callsIn(thread.head, 'awaitingApproval').map((call) => ({ thread, call })))
    .filter(({ call: { approval } }) => {
      const { listedFor = [], given = [], expiresAt } = approval
      const isTheirs = !ids || (overlap(ids, listedFor) && !overlap(ids, given.flatMap(idsOfConsent)))
      return isTheirs && expiresAt > records.clock.now()
    })
    .sort((a, b) => a.call.createdAt - b.call.createdAt || a.call.ordinal - b.call.ordinal)
  return pMap(
    open,
    async ({ thread, call }) => ({
      ...(await approvalReplyOf(thread, call)),
      askedOf: user ? undefined : call.approval.listedFor,
    }),
    {
      concurrency: HEADS_AT_ONCE,
    },
  )
}
