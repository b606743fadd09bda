// What every commit does after its changes, to keep the head small and its bookkeeping true.
import { retireSettled } from '../calls'
import { oweIndexWrites } from '../indexes/index-keys'
import { keysToSeal } from '../logs/recent-keys'
import { nextSegment, seal, SEGMENT_LENGTH } from '../logs/segment-log'
import { runsWorkflow } from '../tasks'
import type { Draft } from '../thread'
import { dueAt, firstEntries, hasSettled, hasTurnToRun, holdOf } from '../work'

/** Every write carries the tails, and every seal is a write: sealing at this length, or this many turns, balances the two. */
const TAILS_LENGTH = 3000
const TURNS_A_SEAL = 3
/** While a reply waits, sealing would put a round trip before it. */
const HURRIED_TAIL_LENGTH = 12_000

/** History and journal are sealed in one item, which holds the texts that they share once. */
async function sealLogs(draft: Draft): Promise<void> {
  const { head, items } = draft
  const logs = [head.history.log, head.journal.log]
  for (const log of logs) seal(items, log, SEGMENT_LENGTH)
  const length = JSON.stringify(logs.map(({ tail }) => tail)).length
  const turns = head.journal.log.tail.filter(({ data }) => data.kind === 'turn').length
  const replyWaits = head.active !== undefined || firstEntries(head).some(({ status }) => status === 'queued')
  // A workflow reads its whole journal whenever it wakes, so its segments are kept large.
  if ((replyWaits || runsWorkflow(head)) && length <= HURRIED_TAIL_LENGTH * logs.length) return
  // Long turns are sealed sooner, which leaves room for the next one to reach its reply.
  if (length <= (turns > 0 && turns < TURNS_A_SEAL ? HURRIED_TAIL_LENGTH : TAILS_LENGTH)) return
  const keys = await keysToSeal(draft)
  items.addBundle([...logs.filter(({ tail }) => tail.length > 0).map(nextSegment), ...(keys ? [keys] : [])])
}

export async function tidy(draft: Draft, before: { accepted: number }, commitId: string): Promise<void> {
  const { head, items, now } = draft
  retireSettled(draft)

  await sealLogs(draft)
  if (head.active) seal(items, head.active.messages, HURRIED_TAIL_LENGTH)
  for (const { events } of head.journal.open) seal(items, events, HURRIED_TAIL_LENGTH / head.journal.open.length)

  oweIndexWrites(head, commitId)

  // Missing types need an operator even while no input waits for them.
  if (!hasTurnToRun(head) && !holdOf(head, 'missingTypes')) head.work.hold = undefined
  // A sub-agent's thread is erased with its parent's.
  const isOver = head.chat.conversation?.temporary && !head.parent && hasSettled(head)
  head.life.settledAt = isOver ? (head.life.settledAt ?? now) : undefined
  const busy = dueAt(head) !== undefined
  const wakeUps = busy ? (head.work.wakeUps ?? []).filter((at) => at > now) : []
  head.work.wakeUps = wakeUps.length > 0 ? wakeUps : undefined
  head.work.busySince = busy ? (head.work.busySince ?? before.accepted + 1) : undefined
}
