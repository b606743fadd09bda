// What a thread loses with age. These changes only unlink; the sweep deletes a day later.
import { upgradeExecution } from '../../record/format/old-executions'
import type { Head, SegmentLog, StoredExecution, StoredMessage } from '../../record/head'
import { dropRecords } from '../../record/logs/journal'
import { readLog, rewriteLog, spanOf, walkLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import { isOpenTask, TASK_TURN } from '../../record/tasks'
import { noteUnlinked, type Draft } from '../../record/thread'
import { hasSettled } from '../../record/work'

export interface Expired {
  turns: number
  checkpoints: number
  executions: StoredExecution[]
  messages: number
}

/** A sub-agent's history is its task, so it keeps all of that until its call is over. So does a task until it has ended. */
const owesAnswer = (head: Head): boolean => (head.parent !== undefined && !head.parent.ended) || isOpenTask(head)

/** Replaces a new thread's one entry with those that it stands for. */
export function indexInFull({ head }: Draft): undefined {
  head.index.isNew = undefined
}

export async function expireJournal(draft: Draft, cutoff: number): Promise<Expired> {
  const { head } = draft
  const expired: Expired = { turns: 0, checkpoints: 0, executions: [], messages: 0 }
  indexInFull(draft)
  // A handler that runs again must find the steps that it has finished.
  const mayRunAgain = new Set([
    isOpenTask(head) ? TASK_TURN : undefined,
    ...head.journal.open.map(({ turn }) => turn),
    ...head.ledger.open.filter(({ kind }) => kind === 'step').map(({ turn }) => turn),
    ...[...head.inbox.waiting, head.active?.input].map((input) => input?.stepsOf),
  ])
  await dropRecords(
    draft,
    ({ turn = 0, data }) => {
      if (data.kind === 'turn' && turn >= (head.afterTurn?.first ?? Infinity)) return false
      if (data.kind === 'execution') {
        if (mayRunAgain.has(turn)) return false
        expired.executions.push(upgradeExecution(data.execution))
      } else if (data.kind === 'turn') {
        expired.turns++
        head.journal.expiredTurn = Math.max(head.journal.expiredTurn ?? 0, turn)
      } else if (data.kind === 'checkpoint') {
        expired.checkpoints++
      }
      return true
    },
    ({ oldestAt }) => oldestAt <= cutoff,
  )
  if ((head.journal.rated?.last ?? Infinity) <= (head.journal.expiredTurn ?? 0)) head.journal.rated = undefined
  return expired
}

/** Cuts before a user's message, so that no tool result is left without its call. */
async function trim(draft: Draft, log: SegmentLog<StoredMessage>, cutoff: number): Promise<SegmentLog<StoredMessage>> {
  if (spanOf(log).oldestAt > cutoff) return log
  const old = await readLog(draft.items, log, ({ oldestAt }) => oldestAt <= cutoff)
  let through = old.at(-1)?.position ?? 0
  const later = walkLog(draft.items, log, 'asc', ({ lastPosition }) => lastPosition > through)
  for await (const { position, data } of later) {
    if (unpackMessage(data).role === 'user') break
    through = position
  }
  noteUnlinked(draft)
  const mayHold = ({ lastPosition, count }: { lastPosition: number; count: number }): boolean =>
    lastPosition - count < through
  return rewriteLog(draft.items, log, mayHold, (entry) => (entry.position > through ? entry : undefined))
}

/** Removes every message from before the cutoff: from the history, from earlier editions, and from the journal. */
export async function expireMessages(draft: Draft, cutoff: number, journalCutoff: number): Promise<Expired> {
  const { head, items, now } = draft
  if (owesAnswer(head)) {
    head.index.oldestAt = now
    return { turns: 0, checkpoints: 0, executions: [], messages: 0 }
  }
  const expired = await expireJournal(draft, journalCutoff)
  let oldestAt = head.life.activeAt > cutoff ? head.life.activeAt : now
  const trimmed = async (log: SegmentLog<StoredMessage>): Promise<SegmentLog<StoredMessage>> => {
    const rest = await trim(draft, log, cutoff)
    oldestAt = Math.min(oldestAt, spanOf(rest).oldestAt)
    return rest
  }

  const count = spanOf(head.history.log).count
  head.history.log = await trimmed(head.history.log)
  expired.messages = count - spanOf(head.history.log).count
  if (expired.messages > 0) head.history.uncountedTokens = undefined
  if (head.checkpoint?.replaced) head.checkpoint.replaced = await trimmed(head.checkpoint.replaced)
  head.journal.log = await rewriteLog(
    items,
    head.journal.log,
    () => true,
    async (entry) => {
      const { at, data } = entry
      if (at > cutoff) oldestAt = Math.min(oldestAt, at)
      return data.kind === 'history' ? { ...entry, data: { ...data, messages: await trimmed(data.messages) } } : entry
    },
  )
  head.index.oldestAt = oldestAt
  return expired
}

/** A thread is not idle while anything in it runs, waits or needs a person. */
export function isIdleSince(head: Head, cutoff: number): boolean {
  return head.life.activeAt <= cutoff && !head.work.lease && hasSettled(head) && !owesAnswer(head)
}
