// Each task of a conversation is a branch of the newest one before it. Tasks may be open side by side, so a new one is
// also told what the others have done since, and takes over their changes to the state.
import { hasCode } from '../../errors'
import { lastingDoubts } from '../../protocol/calls/doubts'
import { taskOf } from '../../protocol/tasks/task'
import type { TaskConversation } from '../../record/head'
import { originsOf, withOrigins } from '../../record/origins'
import { encodeState } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import { readBranch, type Branch } from '../../threads/branch'
import { delegatedIds } from '../../threads/tasks'
import { stateOverwritten, taskBeside } from '../../words/for-agents'
import { notice } from '../../words/for-model'
import type { Services } from '../services'
import { applyChanges, changesSince } from './merged-state'
import { viewOf } from './view'

/** The search for tasks that began side by side ends after this many that are known. */
const WINDOW = 20
export const MAX_LISTED = 1000
/** A task that began this long before another was in the list when that one began. */
const LISTED_MS = 600_000
const MAX_READINGS = 3

type Seen = TaskConversation['seen']
type SoFar = { branch?: Branch; seen: Seen }

/** A turn that is still running has left nothing in the history or the state. */
const progressOf = ({ head }: Thread): Seen[string] => (head.task?.ended ? 'ended' : (head.checkpoint?.turn ?? 0))

/** Adds what these tasks have changed since their `known` turns to the state of `base`, of which the branch is a copy. */
async function takeOverState(
  { types, clock, log }: Services,
  branch: Branch,
  { base, others, known }: { base?: Thread; others: Thread[]; known: Seen },
): Promise<void> {
  const changes = []
  for (const task of others) changes.push(...(await changesSince(task, Number(known[task.id] ?? 0), types)).changes)
  if (changes.length === 0) return
  const own = base ? await changesSince(base, 0, types) : { start: {}, changes: [] }
  const { state, overwritten } = applyChanges(own.start, [...changes, ...own.changes])
  branch.state = encodeState(state, types)
  if (overwritten.length === 0) return
  branch.history.push({ at: clock.now(), data: notice(stateOverwritten(overwritten)) })
  log('warn', 'state.overwritten', { threadId: base?.id })
}

async function readConversation(services: Services, owner: string, conversation: string): Promise<SoFar> {
  const { records, clock } = services
  let newest = await delegatedIds(records, owner, conversation, WINDOW)
  let base: Thread | undefined
  for (const id of newest) {
    const thread = await records.read(id)
    if (thread.head.task && thread.head.checkpoint && (base = thread)) break
  }
  const known = (base && taskOf(base).conversation?.seen) ?? {}
  const isKnown = (id: string): boolean => id === base?.id || id in known
  if (newest.length === WINDOW && !newest.every(isKnown)) {
    const all = await delegatedIds(records, owner, conversation, MAX_LISTED)
    const last = all.filter(isKnown)[WINDOW - 1]
    newest = last ? all.slice(0, all.indexOf(last) + 1) : all
  }
  const ids = [...new Set([...newest, ...Object.keys(known)])].filter((id) => known[id] !== 'ended')
  const read = await Promise.all(ids.map(async (id) => (id === base?.id ? base : records.read(id))))
  const listedSince = (base?.head.life.createdAt ?? 0) - LISTED_MS
  const tasks = read
    .filter(({ id, head }) => head.task && (id in known || head.life.createdAt >= listedSince))
    .sort((a, b) => a.head.life.createdAt - b.head.life.createdAt)
  const [first] = tasks
  if (!first) return { seen: {} }

  const branch: Branch = base?.head.checkpoint
    ? await readBranch(base, base.head.checkpoint)
    : { from: first.items, history: [], doubts: [], origins: [] }
  const seen: Seen = Object.fromEntries(newest.map((id) => [id, 'ended']))
  const others: Thread[] = []
  for (const task of tasks) {
    seen[task.id] = progressOf(task)
    const isInHistory = task === base ? Boolean(task.head.checkpoint?.turn) : known[task.id] === seen[task.id]
    if (isInHistory) continue
    branch.history.push({ at: clock.now(), data: notice(taskBeside(await viewOf(task))) })
    branch.doubts.push(...lastingDoubts(task.head))
    branch.origins &&= withOrigins(branch.origins, originsOf(task.head))
    if (task !== base) others.push(task)
  }
  await takeOverState(services, branch, { base, others, known })
  return { branch: { ...branch, sharesFiles: true }, seen }
}

/** Reads the conversation, and again if one of its tasks was erased or cleaned up meanwhile. */
export async function conversationSoFar(services: Services, owner: string, conversation: string): Promise<SoFar> {
  for (let readings = 1; ; readings++) {
    try {
      return await readConversation(services, owner, conversation)
    } catch (error) {
      if (!hasCode(error, 'item_missing') || readings === MAX_READINGS) throw error
    }
  }
}
