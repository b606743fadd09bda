// An index entry is an empty item named `index/<place>/<commit id>/<thread id>`. The commit id makes each name one
// that is wanted only once, so a delete that arrives late can never remove an entry that is wanted again.
import { isUnsureChild } from '../calls'
import { needsAttention, urgencyOf } from '../concerns'
import { exists, ownUserOf, type Head } from '../head'
import { spanOf } from '../logs/segment-log'
import { digest, escapeThreadId, normalUserId } from '../names'
import type { TaskStatus } from '../views'
import { isHidden } from '../work'
import { restingStatus } from './status'
import { codesOfName, joinCodes, nameOf } from './words'

const LAST_TIME = 9_999_999_999_999
/** Readers drop stale entries, so forgetting to remove one loses nothing. */
const MAX_OWED_REMOVALS = 96

/** The key is the entry, so there is nothing to store. */
export const INDEX_ENTRY = { format: 1 }

/** The indexes that are ordered by a time, oldest first. */
export type TimeIndex = 'journal' | 'age' | 'new' | 'sweep' | 'erased'

export interface IndexEntry {
  key: string
  /** As the head lists it. */
  name: string
  threadId: string
  /** For a `TimeIndex`. See `listedTime` for the list by activity. */
  time: number
}

const padded = (time: number): string => String(Math.floor(time)).padStart(13, '0')

export function userPlace(userId: string): string {
  return `user/${digest(normalUserId(userId), 24)}`
}

/** This follows the person's place, so that a search for their own chat passes over such groups without reading them. */
export const SOLE_MEMBER = '/group'

export const ASKED = 'asked'

/** Lists the threads that have a request open for that person. */
export const askedPlace = (userId: string): string => `${ASKED}/${digest(normalUserId(userId), 24)}`

function askedPlaces({ ledger }: Head): string[] {
  const ids = ledger.open.flatMap((call) => (call.status === 'awaitingApproval' && call.approval.listedFor) || [])
  return [...new Set(ids.map(askedPlace))]
}

export const CONVERSATION_ENTRY = 'conversation/'

/** Lists the sub-agents and branches of that first thread which have an open call with effects. */
export function conversationPlace(firstThreadId: string): string {
  return CONVERSATION_ENTRY + digest(firstThreadId, 24)
}

function conversationPlaces({ origin, parent, ledger, active }: Head): string[] {
  const firstThreadId = origin ?? parent?.rootId
  const hasOpenEffect = ledger.open.some(({ replay }) => replay !== 'readOnly')
  return firstThreadId !== undefined && (hasOpenEffect || active?.isListed) ? [conversationPlace(firstThreadId)] : []
}

export const TASK_ENTRY = 'task/'

/** Tasks that have not ended share a list, so that a wait writes no entry. Without a status, the list has all tasks. */
export function taskListOf(status?: TaskStatus): string {
  return TASK_ENTRY + (status === 'running' || status === 'waiting' ? 'open' : (status ?? 'all'))
}

/** These stand in the name of a task's entries, so that a list can be filtered without reading the heads. */
export function taskFilterCodes(workflow: string | undefined, owner: string | undefined): string[] {
  return [`w${digest([workflow], 8)}`, `o${digest([owner], 8)}`]
}

/** Lists the tasks that this owner has delegated, or those of them in one conversation. */
export const delegatedPlace = (owner: string | undefined, conversation?: string): string =>
  `${TASK_ENTRY}of/${digest([owner, conversation], 24)}`

function delegatedPlaces({ task, life }: Head): string[] {
  const lists = task?.conversation ? [undefined, task.conversation.id] : []
  return lists.map((list) => `${delegatedPlace(task?.owner, list)}/${padded(LAST_TIME - life.createdAt)}`)
}

function taskPlaces(head: Head): string[][] {
  const { task, life } = head
  if (!task) return [[], [], []]
  const rest = `${padded(LAST_TIME - life.createdAt)}/${taskFilterCodes(task.workflow?.name, task.owner).join('')}`
  const placeIn = (status?: TaskStatus): string[] => [`${taskListOf(status)}/${rest}`]
  const mayNeedOperator = !task.ended && (needsAttention(head) || head.ledger.open.some(isUnsureChild))
  return [placeIn(), placeIn(task.ended?.status ?? 'running'), mayNeedOperator ? placeIn('needsAttention') : []]
}

export function timePlace(index: TimeIndex, time: number): string {
  return `${index}/${padded(time)}`
}

export function listedTime({ time }: IndexEntry): number {
  return LAST_TIME - time
}

export function isUserEntry(name: string): boolean {
  return name.startsWith('user/')
}

/** A list for each kind of entry. A stored head has their stamps in this order, so a new kind goes last. */
function placesByKind(head: Head): string[][] {
  const sweep = head.index.unlinkedSince === undefined ? [] : [timePlace('sweep', head.index.unlinkedSince)]
  if (!exists(head)) return [sweep]
  const journal = spanOf(head.journal.log)
  // A sub-agent's thread is reached through its parent, and a task through the lists of tasks.
  const isListed = !head.parent && !head.task && !isHidden(head)
  const conversation = head.parent ? undefined : head.chat.conversation
  const owner = ownUserOf(conversation)
  const suffix = conversation?.user ? '' : SOLE_MEMBER
  const [user, entra] = [owner?.id, owner?.aadObjectId].map((id) => id && userPlace(id) + suffix)
  const status = restingStatus(head)
  const [words, innerWords] = codesOfName(isListed ? nameOf(conversation) : '')
  // Many threads are never used again, so a first turn writes one entry in place of all these.
  const isNew = head.index.isNew && words.length > 0
  return [
    sweep,
    isListed ? [`activity/${padded(LAST_TIME - head.index.listedAt)}`] : [],
    isNew ? [] : [timePlace('age', head.index.oldestAt)],
    journal.count > 0 && !isNew ? [timePlace('journal', journal.oldestAt)] : [],
    user ? [user] : [],
    entra && entra !== user ? [entra] : [],
    isNew ? [] : words.map((code) => `word/${code}`),
    status === 'idle' || !isListed ? [] : [`status/${status}`],
    needsAttention(head) ? [`attention/${urgencyOf(head)}`] : [],
    head.journal.rated ? [`rated/${padded(LAST_TIME - head.journal.rated.at)}`] : [],
    conversationPlaces(head),
    askedPlaces(head),
    ...taskPlaces(head),
    delegatedPlaces(head),
    isNew
      ? [`${timePlace('new', Math.min(head.index.oldestAt, journal.oldestAt))}/${joinCodes([...words, ...innerWords])}`]
      : [],
    isNew ? [] : innerWords.map((code) => `word/${code}`),
  ]
}

const placeOf = (name: string): string => name.slice(0, name.lastIndexOf('/'))

/** The head lists it, or it is the user entry that a first commit wrote ahead of itself and the head's own is still owed. */
export function isCurrentEntry({ index }: Head, name: string): boolean {
  if (index.entries.includes(name)) return true
  return isUserEntry(name) && (index.owed?.write ?? []).some((owed) => placeOf(owed) === placeOf(name))
}

/** For each kind, the commit id under which the head lists all of its places. Empty if it has none, or lacks one. */
export function stampsOf(head: Head): string[] {
  const stampAt = new Map(head.index.entries.map((name) => [placeOf(name), name.slice(name.lastIndexOf('/') + 1)]))
  return placesByKind(head).map((places) => {
    const [stamp = '', ...others] = places.map((place) => stampAt.get(place))
    return others.every((other) => other === stamp) ? stamp : ''
  })
}

export function entriesFrom(head: Head, stamps: string[]): string[] {
  return placesByKind(head).flatMap((places, kind) =>
    stamps[kind] ? places.map((place) => `${place}/${stamps[kind]}`) : [],
  )
}

/** Within a commit: whether the head will owe any once it is stored. */
export function owesIndexWrites(head: Head): boolean {
  const { write = [], remove = [] } = head.index.owed ?? {}
  return (
    write.length + remove.length > 0 ||
    String(placesByKind(head).flat().sort()) !== String(head.index.entries.map(placeOf).sort())
  )
}

/** Records, in the commit itself, the index writes that it makes necessary. */
export function oweIndexWrites(head: Head, commitId: string): void {
  const { entries: before, owed } = head.index
  if (head.active && head.task && conversationPlaces(head).length > 0) head.active.isListed = true
  const entries = entriesFrom(
    head,
    stampsOf(head).map((stamp) => stamp || commitId),
  )
  const write = entries.filter((name) => !before.includes(name) || owed?.write.includes(name))
  const remove = [...(owed?.remove ?? []), ...before.filter((name) => !entries.includes(name))]
  head.index.entries = entries
  head.index.owed = write.length + remove.length > 0 ? { write, remove: remove.slice(-MAX_OWED_REMOVALS) } : undefined
}

export function indexPrefix(place: string): string {
  return `index/${place}/`
}

export function indexKey(threadId: string, name: string): string {
  return indexPrefix(name) + escapeThreadId(threadId)
}

export function parseIndexKey(key: string): IndexEntry {
  const [, ...parts] = key.split('/')
  const threadId = decodeURIComponent(parts.pop() ?? '')
  return { key, name: parts.join('/'), threadId, time: Number(parts[1]) }
}
