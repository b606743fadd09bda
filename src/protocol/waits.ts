// A thread waits for people, sign-ins, other systems, sub-agents and times, and holds no lease meanwhile.
// `waitsOf` (record/work.ts) lists those waits, and `settle` is the one way in which any of them ends.
// Whatever comes later is an input, which `queueResultTurn` makes.
import { callsIn, keepResult, namesOf, openCall } from '../record/calls'
import type { Call, Input, StoredOutcome } from '../record/head'
import { addEvent } from '../record/logs/journal'
import { isOpenTask, runsWorkflow } from '../record/tasks'
import type { Decision, User } from '../record/views'
import { inputsOf, waitsOf } from '../record/work'
import * as forModel from '../words/for-model'
import { abandon, endCall, isOfActiveTurn, moveCall } from './calls/ledger'
import type { TurnDraft } from './draft'
import { ownInput, withdrawInputs } from './inputs/inbox'
import { followUp } from './replies/card-copies'
import { postToThread } from './replies/outbox'
import { freeTimers } from './wake-ups'

type WaitOutcome =
  | { kind: 'timeout' }
  /** `actor` is the name in the audit, if that is not the user's id. */
  | { kind: 'decided'; decision: Decision; user?: User; actor?: string }
  /** Someone has filled in a form. */
  | { kind: 'answered'; user: User; answer: Pick<Call<'completed'>, 'result' | 'typed'> }
  | { kind: 'signedIn' }
  | { kind: 'result'; result: StoredOutcome }
  /** The call is `untold` if whoever withdraws it tells the model themselves, or nobody is left to tell. */
  | { kind: 'withdrawn'; why: string; untold?: true }

export function auditDecision(
  draft: TurnDraft,
  call: Call,
  decision: Decision | 'withdrawn' | 'answered',
  user?: User,
  actor?: string,
): void {
  const userId = user?.aadObjectId ?? user?.id
  // With nobody's word, the request has expired or the engine has closed it.
  draft.report('audit', {
    action: 'approval',
    actor: actor ?? userId ?? 'turnkeep',
    ...namesOf(call),
    decision,
    userId,
  })
}

function recordDecision(draft: TurnDraft, call: Call, decision: Decision, user?: User, actor?: string): void {
  const { head, now } = draft
  call.approval &&= { ...call.approval, decision, decidedBy: user, decidedAt: now }
  if (head.active && isOfActiveTurn(head, call)) {
    addEvent(draft, head.active.turn, { type: 'approval', ...namesOf(call), decision, user })
  }
  moveCall(draft, call, decision === 'approved' ? 'approve' : 'deny')
  auditDecision(draft, call, decision, user, actor)
}

/** A reminder's input joins the inbox when its time has come. Any other outcome cancels it. */
function settleReminder({ head: { inbox } }: TurnDraft, id: string, { kind }: WaitOutcome): void {
  const index = inbox.reminders.findIndex(({ reminderId }) => reminderId === id)
  const settled = index < 0 ? [] : inbox.reminders.splice(index, 1)
  if (kind === 'timeout') inbox.waiting.push(...settled)
}

function timeOut(draft: TurnDraft, call: Call): void {
  if (call.status !== 'waiting') return settle(draft, call.id, { kind: 'decided', decision: 'expired' })
  if (call.waiting.on === 'signIn') return settle(draft, call.id, { kind: 'withdrawn', why: forModel.SIGN_IN_EXPIRED })
  // A workflow's sleep or wait for an event ends with nothing.
  if (call.kind === 'step') return settle(draft, call.id, { kind: 'result', result: { status: 'completed' } })
  call.waiting.overdue = true
  draft.report('operation.overdue', namesOf(call))
}

/** Ends the wait of this call or reminder, and queues the turn that will act on the outcome. */
export function settle(draft: TurnDraft, id: string, outcome: WaitOutcome): void {
  const call = openCall(draft.head, id)
  if (!call) return settleReminder(draft, id, outcome)
  switch (outcome.kind) {
    case 'timeout':
      return timeOut(draft, call)
    case 'decided':
      recordDecision(draft, call, outcome.decision, outcome.user, outcome.actor)
      break
    case 'answered': {
      const { user: by, answer } = outcome
      call.approval &&= { ...call.approval, decision: 'approved', decidedBy: by, decidedAt: draft.now }
      moveCall(draft, call, 'answer', answer)
      auditDecision(draft, call, 'answered', by)
      break
    }
    case 'signedIn':
      moveCall(draft, call, 'resume')
      break
    case 'result':
      // The result has overtaken the tool's own return, and will take that return's place.
      if (call.status === 'inFlight') return void (call.early ??= outcome.result)
      endCall(draft, call, outcome.result)
      break
    case 'withdrawn':
      // A task may have work to undo, or may have just completed. So its call stays open until the task says how it ended.
      if (call.kind === 'tool' && call.taskId && call.status === 'waiting')
        return postToThread(draft, { destination: call.taskId, task: 'cancel' })
      abandon(draft, call, outcome.why)
      if (outcome.untold) return
  }
  queueResultTurn(draft, call)
}

/** Has a workflow run again from its start. A running turn sees for itself, and its end looks for what it missed. */
export function queueRun(draft: TurnDraft, text: string): void {
  const { head } = draft
  if (!isOpenTask(head) || inputsOf(head).some(({ kind }) => kind === 'activity')) return
  freeTimers(head)
  head.inbox.waiting.push(ownInput(draft, { text }, { kind: 'activity', user: head.task?.user }))
}

/** Queues a turn for a call that changed outside its own. Gives the input that will report it, if one will. */
export function queueResultTurn(draft: TurnDraft, call: Call): Input | undefined {
  const { head } = draft
  const { id, turn, toolName, displayName = toolName, requestedBy: user } = call
  if (runsWorkflow(head)) return void queueRun(draft, `News of ${displayName}`)
  if (isOfActiveTurn(head, call)) return undefined
  if (call.kind === 'step') {
    // A handler that went on without its step is run again only if the step itself must.
    const wanted = call.endedTurn === true || call.status === 'pending'
    if (wanted && call.handlerInput && !head.inbox.waiting.some(({ stepsOf }) => stepsOf === turn)) {
      head.inbox.waiting.push({ key: '', at: draft.now, ...call.handlerInput, user, stepsOf: turn })
    }
    call.endedTurn = undefined
    return undefined
  }
  const queued = head.inbox.waiting.find(({ executions }) => executions?.includes(id))
  // The message that brought a decision reports the call as well.
  if (queued) return queued
  const input = ownInput(draft, { text: `News of ${displayName}` }, { kind: 'execution', user, executions: [id] })
  head.inbox.waiting.push(input)
  return input
}

/** Another system, an operator, a sub-agent or a task says how the call ended. */
export function settleWithResult(draft: TurnDraft, call: Call, given: { result: unknown } | { error: string }): void {
  const result: StoredOutcome =
    'error' in given
      ? { status: 'failed', error: given.error }
      : { status: 'completed', result: keepResult(draft, call, given.result) }
  settle(draft, call.id, { kind: 'result', result })
}

/** Does whatever has fallen due. A timer is only a time in the head, so it can be any distance away. */
export function fireTimers(draft: TurnDraft): void {
  const { head, now } = draft
  withdrawInputs(draft, ({ deadline = Infinity }) => deadline <= now)
  // A workflow may race its waits, so they end in the order of their times however late the worker is.
  const due = waitsOf(head).filter(({ deadline = Infinity, overdue }) => deadline <= now && !overdue)
  for (const { id } of due.sort((a, b) => Number(a.deadline) - Number(b.deadline)))
    settle(draft, id, { kind: 'timeout' })
  for (const call of callsIn(head, 'awaitingApproval')) {
    if ((call.approval.followUp?.at ?? Infinity) <= now) followUp(draft, call)
  }
}
