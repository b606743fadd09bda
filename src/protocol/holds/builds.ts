// During a rolling update two builds run at once, and a thread may hold a call or a type that only the newer knows.
// The older one then leaves the thread alone for a moment, so that the other can take it.
import type { Call, Head } from '../../record/head'
import { turnReference } from '../../record/names'
import { holdOf } from '../../record/work'
import * as forPeople from '../../words/for-people'
import type { TurnDraft } from '../draft'
import { clamp, heldFor, hold, MINUTE, notify, SECOND } from '../hold'

const BUILD_RETRY_MS = 2 * SECOND
/** New instances run the newest build. So one that began after the thing was stored is unlikely to be the older. */
const BUILD_PATIENCE_MS = { beganBefore: MINUTE, beganAfter: 20 * SECOND }

function awaitBuild(draft: TurnDraft, patienceMs: number): boolean {
  const waits = heldFor(draft, 'otherBuild') < patienceMs
  if (waits) hold(draft, { reason: 'otherBuild' }, BUILD_RETRY_MS)
  return waits
}

/** Some missing types show only once the turn is at work: in a step's result, or in the state of an agent above. */
export function mayLeaveToOtherBuild(head: Head, now: number): boolean {
  return now - (holdOf(head, 'unreadableValue')?.since ?? now) < BUILD_PATIENCE_MS.beganBefore
}

/** This change goes into the commit of a hand-over. */
export function leaveToOtherBuild(draft: TurnDraft): void {
  hold(draft, { reason: 'unreadableValue' }, BUILD_RETRY_MS)
}

/**
 * Gives false if this build has the thread's agent and the calls' tools, or has waited long enough to say that they are
 * gone.
 */
export function awaitsTools(draft: TurnDraft, pending: Call[]): boolean {
  const { tools, toolsets, startedAt, lacksAgent } = draft.rules
  const lacking = lacksAgent
    ? draft.head.life
    : pending.find(
        ({ toolName }) => !tools.includes(toolName) && !toolsets.some((name) => toolName.startsWith(`${name}_`)),
      )
  return !!lacking && awaitBuild(draft, BUILD_PATIENCE_MS[startedAt < lacking.createdAt ? 'beganBefore' : 'beganAfter'])
}

/** Inputs wait, and nothing is overwritten, until a build that has the types takes the thread. */
export function awaitTypes(draft: TurnDraft, missingTypes: string[]): void {
  const { head, rules } = draft
  const mayBeOlder = rules.startedAt < (head.active?.startedAt ?? head.checkpoint?.at ?? 0)
  if (!holdOf(head, 'missingTypes') && mayBeOlder && awaitBuild(draft, BUILD_PATIENCE_MS.beganBefore)) return

  const waitMs = clamp(heldFor(draft, 'missingTypes') / 4, BUILD_RETRY_MS, MINUTE)
  draft.report('thread.blocked', { checkpointId: head.checkpoint?.id, missingTypes })
  const text = forPeople.cannotOpen(turnReference(draft.id, head.journal.lastTurn))
  notify(draft, hold(draft, { reason: 'missingTypes', missingTypes }, waitMs), text)
}
