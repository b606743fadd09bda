// During a rolling update two builds run at once, and a thread may hold a call or a type that only the newer knows.
// The older one then leaves the thread alone for a moment, so that the other can take it.
import { executionsIn } from '../record/executions'
import type { Execution, Head } from '../record/head'
import { turnReference } from '../record/names'
import { endWithEarlyOutcome, moveExecution, uncountAttempt } from './calls/ledger'
import { activeTurn, type TurnDraft } from './draft'
import { post } from './replies/outbox'

const RETRY_MS = 2000
const MAX_RETRY_MS = 60_000
/** New instances run the newest build. So one that began after the thing was stored is unlikely to be the older. */
const PATIENCE_MS = { beganBefore: 60_000, beganAfter: 20_000 }

function awaitBuild({ head: { work }, now }: TurnDraft, patienceMs: number): boolean {
  const since = work.awaitsBuild?.since ?? now
  const waits = now - since < patienceMs
  work.awaitsBuild = { since, retryAt: waits ? now + RETRY_MS : undefined }
  return waits
}

/** For a type that shows only once the turn is at work: in a step's result, or in the state of an agent above. */
export function mayLeaveToOtherBuild({ active }: Head, now: number): boolean {
  return now - (active?.leftToOtherBuildAt ?? now) < PATIENCE_MS.beganBefore
}

/** In the commit of a hand-over. Calls that are in flight must not have been made. */
export function leaveToOtherBuild(draft: TurnDraft): void {
  const { head, now } = draft
  head.work.awaitsBuild = { since: (activeTurn(draft).leftToOtherBuildAt ??= now), retryAt: now + RETRY_MS }
  for (const execution of executionsIn(head, 'inFlight')) {
    if (endWithEarlyOutcome(draft, execution)) continue
    uncountAttempt(execution)
    moveExecution(draft, execution, { status: 'pending' })
  }
}

/** False if this build has the thread's agent and the calls' tools, or has waited long enough to say that they are gone. */
export function awaitsTools(draft: TurnDraft, pending: Execution[]): boolean {
  const { tools, toolsets, startedAt, lacksAgent } = draft.rules
  const lacking = lacksAgent
    ? draft.head.life
    : pending.find(
        ({ toolName }) => !tools.includes(toolName) && !toolsets.some((name) => toolName.startsWith(`${name}_`)),
      )
  return !!lacking && awaitBuild(draft, PATIENCE_MS[startedAt < lacking.createdAt ? 'beganBefore' : 'beganAfter'])
}

/** Inputs wait, and nothing is overwritten, until a build that has the types takes the thread. True if the user is told. */
export function awaitTypes(draft: TurnDraft, missingTypes: string[]): boolean {
  const { head, now, rules } = draft
  const storedAt = head.active?.startedAt ?? head.checkpoint?.at ?? 0
  if (!head.work.blocked && rules.startedAt < storedAt && awaitBuild(draft, PATIENCE_MS.beganBefore)) return false

  const { since = now, told } = head.work.blocked ?? {}
  const tell =
    !told && head.chat.address !== undefined && head.inbox.waiting.some(({ deadline }) => deadline === undefined)
  const retryAt = now + Math.min(Math.max(RETRY_MS, Math.round((now - since) / 4)), MAX_RETRY_MS)
  head.work.blocked = { missingTypes, since, retryAt, told: told ?? (tell || undefined) }
  draft.report('thread.blocked', { checkpointId: head.checkpoint?.id, missingTypes })
  const text = `I cannot open this conversation just now. Your message is kept, and I will answer it once that is mended. Reference: ${turnReference(draft.id, head.journal.lastTurn)}`
  if (tell) post(draft, [{ kind: 'text', text }], { turn: head.journal.lastTurn })
  return tell
}
