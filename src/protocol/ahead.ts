// Work that has no effect may begin ahead of the commit that starts it, from a rehearsal of that commit.
import { findExecution, openCall } from '../record/calls'
import type { Committed } from '../record/commits/records'
import type { Head } from '../record/head'
import type { Thread } from '../record/thread'
import type { Next } from './advance'
import type { TurnChange } from './draft'
import { isLeased } from './lease'
import { wholeTurnMessages } from './turns/prompt'

/** A thread after a commit or its rehearsal, and the work that follows. */
export type Advanced = Committed<Next | undefined>

/** Has a change draw the same ids each time that it runs, so that a call has the id under which it was rehearsed. */
export function withSameIds<T>(change: TurnChange<T>): TurnChange<T> {
  const drawn: Record<string, string> = {}
  return (draft) => {
    const { ids } = draft
    let count = 0
    draft.ids = { next: (length) => (drawn[`${count++} ${length}`] ??= ids.next(length)) }
    return change(draft)
  }
}

/** The next step of a model that has called tools may begin ahead, and so may calls that are all `readOnly`. */
export function mayBeginAhead({ thread: { head }, value: next }: Advanced): boolean {
  if (next?.do === 'think') return (head.active?.modelSteps ?? 0) > 0
  const calls = next?.do === 'tools' ? next.executionIds.map((id) => openCall(head, id)) : []
  return calls.length > 0 && calls.every((call) => call?.kind === 'tool' && call.replay === 'readOnly')
}

/** Whether a call of this id may be running already, although the commit that starts it has yet to land. */
export async function mayRunAhead(thread: Thread, executionId: string): Promise<boolean> {
  const { active, work } = thread.head
  if (!work.lease || !active) return false
  const call = await findExecution(thread, executionId)
  if (!call) return parseInt(executionId, 10) === active.turn
  return call.kind === 'tool' && call.replay === 'readOnly' && call.status === 'pending'
}

/** Nothing begins ahead of a commit that the fence may well refuse. */
export function seemsHeldBy(head: Head | undefined, token: string, now: number): boolean {
  return head?.work.lease?.token === token && isLeased(head, now)
}

/** All that the work was begun from. Other changes, such as a message that has joined the inbox, make no difference. */
async function basisOf({ thread, value: next }: Advanced): Promise<string> {
  const { active, history } = thread.head
  const messages = active && (await wholeTurnMessages(thread, active)).map(({ data }) => data)
  return JSON.stringify([next, active?.turn, active?.input.stop, history.edition, history.position, messages])
}

/** Work that began ahead counts only if its commit has turned out as rehearsed. */
export async function isAsRehearsed(rehearsed: Advanced, committed: Advanced): Promise<boolean> {
  return (await basisOf(rehearsed)) === (await basisOf(committed))
}
