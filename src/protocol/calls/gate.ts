// A tool's call starts only in a commit in which it has passed the gate (engine/tools/gate.ts). So whichever worker and
// build runs it has also judged it, and nothing has happened in between.
import { hasStatus, openCalls, openExecution } from '../../record/executions'
import type { Consent, Execution, Head, RunPlan } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import { activeTurn, type TurnDraft } from '../draft'
import { consentsOf } from './approval-terms'
import { requestApproval, type ApprovalRequest } from './approvals'
import { effectOf } from './effects'
import { freeOnceKey, isOfActiveTurn, moveExecution } from './ledger'

const CALLS_AT_ONCE = 16

/** What keeps a call from running. */
export interface Obstacle {
  /** For the model and the operator. It may give the model orders, or quote an error. */
  why: string
  /** For a person who waits for the call. Without it they get a reference. */
  forUser?: string
}

/** For a reason that suits a person as well as the model. */
export const plainObstacle = (why: string): Obstacle => ({ why, forUser: why })

export type Verdict =
  /** `given` are the approvals that count under this build's terms, and `replay` is what its tool allows. */
  | { kind: 'run'; given: Consent[]; replay: RunPlan['replay'] }
  | { kind: 'ask'; request: ApprovalRequest }
  | ({ kind: 'refuse' } & Obstacle)
  /** A `onceKey` is stored before it is claimed, so that there is always a call that will free the claim. */
  | { kind: 'claim'; once: string }

/** The pending calls that start next. The rest wait until these have ended, so that a crash leaves no doubt about them. */
export function nextCalls(head: Head): Execution[] {
  const pending = openCalls(head)
    .map(({ executionId }) => openExecution(head, executionId))
    .filter((call) => hasStatus(call, 'pending'))
  const firstSerial = pending.find(({ run }) => run.serial)
  return pending.filter((call) => !call.run.serial || call === firstSerial).slice(0, CALLS_AT_ONCE)
}

/** In Turnkeep's own words, since someone is waiting for the call and a model may not pass the reason on. */
function tellUser(draft: TurnDraft, call: Execution, news: string): void {
  const { active } = draft.head
  if (!active || !isOfActiveTurn(draft.head, call)) return
  const text = `${call.displayName ?? call.toolName} ${news}`
  addEvent(draft, active.turn, { type: 'error', code: 'call_not_honoured', message: text })
  active.cards.push({ reply: draft.items.keep({ kind: 'text', text }) })
}

/** `wasInDoubt` if an earlier attempt may have had its effect. */
export function refuseCall(draft: TurnDraft, call: Execution, { why, forUser }: Obstacle, wasInDoubt: boolean): void {
  const news = wasInDoubt ? 'was not run again.' : 'did not run.'
  const told = forUser ?? `Something went wrong. Reference: ${turnReference(draft.id, call.turn)}`
  if (call.approval || call.turn !== draft.head.active?.turn) tellUser(draft, call, `${news} ${told}`)
  moveExecution(draft, call, { status: wasInDoubt ? 'unknown' : 'failed', error: `The tool ${news} ${why}` })
}

function clear(draft: TurnDraft, call: Execution, given: Consent[]): void {
  const { id, approval } = call
  const counts = ({ user }: Consent): boolean => given.some((other) => other.user.id === user.id)
  if (approval) approval.given = consentsOf(approval).map((one) => ({ ...one, lapsed: !counts(one) || undefined }))
  ;(draft.cleared ??= []).push(id)
}

export function applyVerdict(draft: TurnDraft, id: string, verdict: Verdict): void {
  const call = openExecution(draft.head, id)
  // An outcome, or a stop, may have come while it was judged.
  if (!hasStatus(call, 'pending') || activeTurn(draft).input.stop) return
  const { run } = call
  if (run.once && verdict.kind !== 'refuse') run.once.claimed = true
  switch (verdict.kind) {
    case 'run':
      // Of the build that stored the call and the one that runs it, the more careful counts.
      if (!run.child && run.replay !== 'never' && verdict.replay !== 'readOnly') run.replay = verdict.replay
      return clear(draft, call, verdict.given)
    case 'refuse':
      return refuseCall(draft, call, verdict, !run.child && effectOf(call) === 'unknown')
    case 'ask':
      if (call.approval) {
        tellUser(draft, call, 'has not run yet. Who must approve it has changed, so approval has been asked again.')
      }
      return requestApproval(draft, call, verdict.request)
    case 'claim':
      freeOnceKey(draft, call)
      run.once = { id: verdict.once }
  }
}
