// A doubt says that a tool may have acted already, without the model or the user knowing it. While one stands, a call
// of that tool needs approval, whatever its input.
import { hasStatus, readCalls } from '../../record/calls'
import type { Call, Doubt, Head } from '../../record/head'
import type { Thread } from '../../record/thread'
import type { Rules, TurnDraft } from '../draft'
import { effectOf, toolsThatActed } from './effects'

const MAX_DOUBTS = 50

/** Nobody can be asked about a handler's step, so a sub-agent's step casts its doubt on that sub-agent. */
function doubtsOfCall({ parent }: Head, call: Call): Doubt[] {
  if (call.kind === 'child') return call.doubts ?? []
  if (!call.inDoubt) return []
  return [
    call.kind === 'step'
      ? { tool: parent?.path.at(-1) ?? call.toolName }
      : { tool: call.toolName, once: call.once?.id },
  ]
}

/** What a sub-agent reports to its parent. */
export function unknownIn(head: Head): Doubt[] {
  return head.ledger.open.filter((call) => effectOf(call) === 'unknown').flatMap((call) => doubtsOfCall(head, call))
}

/**
 * The doubts that this thread's calls cast on its conversation. One whose outcome has come still counts until the model
 * has been told, and so does one that was running when its worker died.
 */
export function doubtsOfCalls(head: Head, now: number): Doubt[] {
  return head.ledger.open.flatMap((call) => {
    const isOrphaned =
      call.status === 'inFlight' && (head.work.lease?.until ?? 0) <= now && effectOf(call) === 'underWay'
    return doubtsOfCall(head, isOrphaned ? { ...call, inDoubt: true } : call)
  })
}

/** Two different `onceKey`s name two different acts. */
export function concerns({ tool, once }: Doubt, toolName: string, onceId: string | undefined): boolean {
  const isOtherAct = once !== undefined && onceId !== undefined && once !== onceId
  return (tool === undefined || tool === toolName) && !isOtherAct
}

/** Drops repeated doubts. Past the limit, they become one doubt about every tool. */
function fewest(doubts: Doubt[]): Doubt[] {
  const all = [...new Map(doubts.map((one) => [JSON.stringify([one.tool, one.once, one.lasting]), one])).values()]
  return all.length > MAX_DOUBTS ? [{ lasting: all.find(({ lasting }) => lasting)?.lasting }] : all
}

/** Stores doubts that no call of this thread stands for. */
export function addDoubts({ ledger }: Head, added: Doubt[]): void {
  if (added.length > 0) ledger.doubts = fewest([...(ledger.doubts ?? []), ...added])
}

/** A sub-agent that was begun under a doubt is never told how that ended, so for it the doubt stands. */
export function inheritDoubts({ head, now }: Pick<TurnDraft, 'head' | 'now'>, parent: Head, call: Call): void {
  // Whoever approved the sub-agent's call in spite of the doubts is not asked again for each of its own.
  if (!call.approval?.repeatsUnknown) addDoubts(head, [...(parent.ledger.doubts ?? []), ...doubtsOfCalls(parent, now)])
}

/** A history stays in its thread, and so do its doubts. Nobody knows which tools its open sub-agents have called. */
export function doubtsAbout(
  { subAgents }: Rules,
  { isRetry, openTools }: { isRetry: boolean; openTools: string[] },
): Doubt[] {
  const ofHistory = openTools.map((name): Doubt => ({
    tool: subAgents.includes(name) ? undefined : name,
    lasting: true,
  }))
  return fewest(isRetry ? [{}, ...ofHistory] : ofHistory)
}

export const lastingDoubts = ({ ledger }: Head): Doubt[] => ledger.doubts?.filter(({ lasting }) => lasting) ?? []

/** A branch's history shows its calls as they stood at the checkpoint, and never learns that one has acted since. */
export async function doubtsOfBranch(from: Thread, { turn, at }: { turn: number; at: number }): Promise<Doubt[]> {
  const endedSince = (await readCalls(from, 1, turn)).filter(
    (call) => hasStatus(call, 'completed') && call.finishedAt > at,
  )
  return [...lastingDoubts(from.head), ...doubtsAfter(endedSince).map((one): Doubt => ({ ...one, lasting: true }))]
}

/** A new message is a new request. */
export function forgetDoubts(head: Head): void {
  const kept = lastingDoubts(head)
  head.ledger.doubts = undefined
  addDoubts(head, kept)
}

/** Someone has approved a call of this tool, although they were warned of what an earlier task had left. */
export function noteRepeated(head: Head, toolName: string): void {
  const kept = head.ledger.doubts?.filter(({ tool, lasting }) => tool !== toolName || lasting !== 'untilRepeated')
  head.ledger.doubts = kept?.length ? kept : undefined
}

/** Gives the doubts about calls whose results the model will not see. A sub-agent that never answered may have called any tool. */
export function doubtsAfter(calls: Call[]): Doubt[] {
  const isUntold = (call: Call): boolean => call.kind === 'child' && !call.answered && effectOf(call) !== 'nothing'
  return [...toolsThatActed(calls).map((tool) => ({ tool })), ...(calls.some(isUntold) ? [{}] : [])]
}

/** This runs in the commit that reports a call. A denied repeat or a failed sub-agent leaves a doubt behind. */
export function noteReported(head: Head, call: Call): void {
  const { toolName, status, approval } = call
  if (effectOf(call) !== 'unknown' && call.kind !== 'child') call.inDoubt = undefined
  if (status === 'denied' && approval?.repeatsUnknown) addDoubts(head, [{ tool: toolName }])
  if (status === 'failed' && call.kind === 'child' && effectOf(call) !== 'nothing')
    addDoubts(head, call.acted?.map((tool) => ({ tool })) ?? doubtsAfter([call]))
}
