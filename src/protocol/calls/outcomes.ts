// How one attempt at a side effect, a tool's or a step's, is recorded once it has ended.
import { callsIn, keepResult, keyOf, openCall } from '../../record/calls'
import type { Call, EncodedState, Input, Payload } from '../../record/head'
import { keepState } from '../../record/state/checkpoints'
import { liftHold } from '../../record/work'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import * as forTasks from '../../words/for-tasks'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { keepFiles, type FileToSend } from '../replies/sent-files'
import { addCard } from '../turns/cards'
import { queueResultTurn } from '../waits'
import { refuseCall, type Obstacle } from './gate'
import { abandon, endWithEarlyOutcome, isOfActiveTurn, moveCall, runAgain } from './ledger'
import { cancelPending } from './pending'

const SAFE_ATTEMPTS = 3
const SIGN_IN_MS = 15 * 60_000
/** A sub-agent that has not answered by then counts as overdue. */
const CHILD_DUE_MS = 7 * 86_400_000

/** What a tool has asked for beside its result. None of it counts unless the tool returns. */
export interface Changes {
  files?: FileToSend[]
  patch?: EncodedState | undefined
  reminders?: { at: number; kind: 'prompt' | 'say'; text: string }[]
  /** The ids of the reminders, requests and tasks to cancel. */
  cancels?: string[]
}

/** How one attempt ended. It is `personal` if it used one person's token among other people. */
export type AttemptOutcome = Changes & { personal?: true } & (
    | { kind: 'returned'; result?: unknown; typed?: EncodedState; modelOutput?: unknown; note?: string }
    | { kind: 'inProgress'; result: unknown; dueInMs: number }
    /** The sub-agent has not answered yet. `standing` tells the model why. */
    | { kind: 'childGoesOn'; standing?: string }
    /** The tool is a workflow, whose result comes when its task has ended. */
    | { kind: 'taskBegun' }
    /** `sentTo` is the thread of the user's own chat, if the card cannot go where they asked. */
    | { kind: 'signIn'; connection: string; card: object; sentTo?: string }
    /**
     * A call that `threw` says that it had no effect. One that was `refused` certainly had none, in any attempt. If its answer
     * was `lost`, or its time ran out, nobody knows. A step also keeps what it has `thrown`.
     */
    | { kind: 'threw' | 'refused' | 'lost'; error: string; thrown?: EncodedState }
    /** The call was stopped between the commit that started it and the call of the tool. */
    | ({ kind: 'notRun' } & Obstacle)
  )

/** After an attempt whose end was not seen, a later error does not prove that nothing happened. */
function leavesDoubt(call: Call, { kind }: AttemptOutcome): boolean {
  if (call.replay === 'readOnly' || call.kind === 'child') return false
  return kind === 'lost' || (kind === 'threw' && call.inDoubt === true)
}

/** Whether a call that started like this, and ended like that, gets another attempt under the same key. */
export function isTriedAgain(started: Call, outcome: AttemptOutcome): boolean {
  const { replay, attempts, retries = 0 } = started
  if (replay !== 'never' && attempts <= retries && ['threw', 'lost'].includes(outcome.kind)) return true
  return leavesDoubt(started, outcome) && replay === 'safe' && attempts < SAFE_ATTEMPTS
}

type SignIn = Extract<AttemptOutcome, { kind: 'signIn' }>

function askToSignIn(draft: TurnDraft, call: Call, { connection, card, sentTo }: SignIn): void {
  const { head, now } = draft
  if (!isOfActiveTurn(head, call)) return abandon(draft, call, forModel.NOT_SIGNED_IN)
  const asked = callsIn(head, 'waiting').some(
    (other) => other.waiting.on === 'signIn' && other.waiting.connection === connection && isOfActiveTurn(head, other),
  )
  moveCall(draft, call, 'wait', { waiting: { on: 'signIn', connection, deadline: now + SIGN_IN_MS } })
  if (asked) return
  const approvers = sentTo === undefined ? undefined : { threadIds: [sentTo], executionId: call.id }
  addCard(draft, { kind: 'activity', activity: card, asks: true }, { approvers })
  if (!approvers) return
  const activity = { type: 'message', text: forPeople.SIGN_IN_SENT }
  const to = call.requestedBy && { id: call.requestedBy.id, name: call.requestedBy.name }
  addCard(draft, { kind: 'activity', activity, to, mentions: true, asks: true })
}

/** `started` is the call as it was when this attempt began. */
function recordStatus(draft: TurnDraft, call: Call, outcome: AttemptOutcome, started: Call): void {
  const keep = (value: unknown): Payload | undefined =>
    value === undefined ? undefined : keepResult(draft, call, value)
  const wait = (on: 'event' | 'thread', ms: number, detail: unknown): void =>
    moveCall(draft, call, 'wait', { waiting: { on, deadline: draft.now + ms }, result: keep(detail) })
  if (endWithEarlyOutcome(draft, call)) return
  switch (outcome.kind) {
    case 'returned':
      return moveCall(draft, call, 'complete', {
        result: keep(outcome.result),
        typed: outcome.typed && keepState(draft, outcome.typed),
        modelOutput: keep(outcome.modelOutput),
        error: outcome.note,
      })
    case 'inProgress':
      return wait('event', outcome.dueInMs, outcome.result)
    case 'taskBegun':
      // The task is known to exist, whatever became of earlier attempts.
      call.inDoubt = undefined
      return moveCall(draft, call, 'wait', { waiting: { on: 'thread' }, result: keep(forTasks.STARTED) })
    case 'childGoesOn':
      // A decision came during this attempt, so another attempt must pass it on.
      if (call.kind === 'child' && call.missedBy === call.attempts && call.status === 'inFlight') {
        call.paused = false
        return runAgain(draft, call)
      }
      return wait('thread', CHILD_DUE_MS, outcome.standing)
    case 'signIn':
      return askToSignIn(draft, call, outcome)
    case 'notRun':
      // The tool was never called, so this was no attempt.
      if (--call.attempts === 0) call.startedAt = undefined
      return refuseCall(draft, call, outcome, call.kind !== 'child' && started.inDoubt === true)
    default: {
      const { error, thrown } = outcome
      if (isTriedAgain(started, outcome))
        return leavesDoubt(started, outcome) ? runAgain(draft, call) : moveCall(draft, call, 'runAgain')
      if (leavesDoubt(started, outcome)) return moveCall(draft, call, 'lose', { error })
      return moveCall(draft, call, 'fail', { error, thrown: thrown && keepState(draft, thrown) })
    }
  }
}

function attachFiles(draft: TurnDraft, call: Call, { files = [] }: Changes): void {
  if (files.length === 0) return
  const replies = keepFiles(draft, files)
  if (isOfActiveTurn(draft.head, call)) for (const reply of replies) addCard(draft, reply)
  else call.attached = replies
}

/** A call that runs under an earlier one's key is the same act, and sets no reminder a second time. */
function setReminders(draft: TurnDraft, call: Call, { reminders = [] }: Changes): void {
  const { inbox } = draft.head
  const prefix = `${keyOf(call)}.`
  const inputs: (Input & { reminderId?: string })[] = [...inbox.reminders, ...inbox.waiting]
  if (inputs.some(({ reminderId }) => reminderId?.startsWith(prefix))) return
  for (const [index, { at, kind, text }] of reminders.entries()) {
    const input = ownInput(draft, { text }, { kind, user: call.requestedBy })
    inbox.reminders.push({ ...input, at, reminderId: prefix + index })
  }
}

/** A decision may have got in since the tool looked. The model must then not be told that all is cancelled. */
function withCancellations(draft: TurnDraft, call: Call, outcome: AttemptOutcome): AttemptOutcome {
  const { cancels = [] } = outcome
  const late = cancels.filter((id) => !cancelPending(draft, id, call.requestedBy))
  if (late.length === 0 || outcome.kind !== 'returned') return outcome
  const note = forModel.notCancelled(late)
  return call.toolName === 'cancel_pending' ? { kind: 'returned', result: note } : { ...outcome, note }
}

/** The result, its reminders, its cancellations and its change to the state are one commit. */
function record(draft: TurnDraft, call: Call, outcome: AttemptOutcome, started = call): void {
  const { active } = draft.head
  if (outcome.personal) call.personal = true
  setReminders(draft, call, outcome)
  recordStatus(draft, call, withCancellations(draft, call, outcome), started)
  const input = queueResultTurn(draft, call)
  attachFiles(draft, call, outcome)
  const { patch } = outcome
  if (!patch) return
  if (input?.kind === 'execution') input.patch = keepState(draft, patch)
  else if (active?.status === 'calling') active.patches.push({ patch: keepState(draft, patch), executionId: call.id })
}

/** Only the holder of the lease calls this. It gives the call as it then stands, if that is still open. */
export function recordAttempt(draft: TurnDraft, executionId: string, outcome: AttemptOutcome): Call | undefined {
  const call = openCall(draft.head, executionId)
  if (call?.status !== 'inFlight') return call
  const { active } = draft.head
  if (active) active.stalls = 0
  if (outcome.kind !== 'notRun') liftHold(draft.head, 'unreadableValue')
  record(draft, call, outcome)
  return call
}

/** An outcome that comes after the timeout or the lease needs no lease: it is the truth about that very attempt. */
export function recordLateAttempt(draft: TurnDraft, started: Call, outcome: AttemptOutcome): void {
  const call = openCall(draft.head, started.id)
  if (!call || call.attempts !== started.attempts) return
  if (!['inFlight', 'unknown', 'pending'].includes(call.status)) return
  const settlesNothing = leavesDoubt(started, outcome) || (outcome.kind === 'notRun' && started.inDoubt)
  const isOfErasedTask = call.kind === 'tool' && call.taskLeft === 'unknown' && call.status === 'unknown'
  if (settlesNothing || isOfErasedTask) return
  call.resolvedBy = 'lateResult'
  record(draft, call, outcome, started)
}
