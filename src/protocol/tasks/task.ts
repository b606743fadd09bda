// How a task begins, is cancelled and ends. workflow-steps.ts has the rules for what a workflow does in between.
import { textsOf } from '../../agent/activities'
import { callsIn, openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Address, EncodedState, Head, Input, Reply, StoredTask, TaskOrigin, TaskOutcome } from '../../record/head'
import { hasBegun } from '../../record/logs/recent-keys'
import { TASKS_CHANNEL } from '../../record/names'
import { keepState } from '../../record/state/checkpoints'
import { conversationIdFor, isOpenTask, runsWorkflow } from '../../record/tasks'
import { markActive } from '../../record/thread'
import { inputsOf, liftHold, waitsOf } from '../../record/work'
import * as forTasks from '../../words/for-tasks'
import { hasMoreToDo } from '../children/child-turns'
import type { TurnDraft } from '../draft'
import { hold, MINUTE } from '../hold'
import { isUnderWay, ownInput } from '../inputs/inbox'
import { postToThread } from '../replies/outbox'
import type { TurnOutcome } from '../turns/outcome'
import { queueRun, settle } from '../waits'

/** A workflow's turn fails only if it kills its workers, or cannot read its own record. */
const AFTER_FAILURE_MS = 60 * MINUTE

export function taskOf({ head }: { head: Head }): StoredTask {
  if (!head.task) throw new ThreadError('task_not_found', 'There is no such task. It may have expired or been erased.')
  return head.task
}

export interface TaskRequest extends TaskOrigin {
  /** A workflow's input, or the text of a prompt. */
  input: unknown
  /** What the schema made of an `unparsed` input. */
  typed?: EncodedState
  /** The chat that began the task. The task's sub-agents send their requests there. */
  chat?: { address?: Address; isGroup?: boolean }
  traceparent?: string
}

/** Makes the thread a task's, with no input yet. Gives false for a repeat. */
export function openTask(
  draft: TurnDraft,
  { input, typed, chat, ...origin }: Omit<TaskRequest, 'traceparent'>,
): boolean {
  const { head, items } = draft
  const { user, owner, requestHash, caller } = origin
  if (head.life.erasedAt !== undefined) throw new ThreadError('thread_erased', 'The task of this key has been erased.')
  if (head.task) {
    if (head.task.requestHash !== requestHash) {
      throw new ThreadError('idempotency_key_reused', 'This key has begun another task. Give each task its own.')
    }
    // A call that repeats an earlier one under the same key takes its place.
    head.task.caller = caller
    return false
  }
  markActive(draft)
  head.task = { ...origin, input: items.keep(input), typedInput: typed && keepState(draft, typed), outcomes: 0 }
  const conversation = { channelId: TASKS_CHANNEL, conversationId: draft.id, user, isGroup: chat?.isGroup }
  head.chat = structuredClone({ conversation, address: chat?.address })
  if (origin.conversation) {
    // The tasks of a conversation find each other's open calls as branches do.
    head.origin = conversationIdFor(owner, origin.conversation.id)
    head.task.conversation = { ...origin.conversation, startState: head.checkpoint?.state }
  }
  return true
}

/** A repeat of the same request changes nothing. */
export function beginTask(draft: TurnDraft, { traceparent, ...request }: TaskRequest): void {
  if (!openTask(draft, request)) return
  const { head } = draft
  const { workflow, user, input } = request
  head.inbox.accepted++
  head.inbox.waiting.push(
    workflow
      ? ownInput(draft, { text: `Start of ${workflow.name}` }, { kind: 'activity', user, traceparent })
      : ownInput(draft, { text: String(input) }, { kind: 'message', user, traceparent }),
  )
}

/** This comes before a further message to a task. A repeat of one that it has taken passes. */
export async function assertTakesMessage(draft: TurnDraft, key: string): Promise<void> {
  const { ended, ending } = taskOf(draft)
  if (!(ended ?? ending) || isUnderWay(draft.head, key) || (await hasBegun(draft, key))) return
  throw new ThreadError('task_ended', 'This task takes no more messages. Begin a new one in the same conversation.')
}

/** An operation that another system has begun cannot be withdrawn. Every other wait can. */
export function withdrawWaits(draft: TurnDraft): void {
  for (const { id, on } of waitsOf(draft.head)) {
    if (on === 'event' && openCall(draft.head, id)?.kind === 'tool') continue
    settle(draft, id, { kind: 'withdrawn', untold: true, why: forTasks.WAIT_WITHDRAWN })
  }
}

/** The first reason to end counts. What is under way is left to finish, and a workflow's steps are then undone. */
export function beginEnding(draft: TurnDraft, ending: NonNullable<StoredTask['ending']>): void {
  const task = taskOf(draft)
  if (task.ended ?? task.ending) return
  task.ending = ending
  withdrawWaits(draft)
}

export function cancelTask(draft: TurnDraft, actor = 'app'): void {
  const { head } = draft
  const task = taskOf(draft)
  if (task.ended ?? task.ending) return
  beginEnding(draft, { status: 'cancelled' })
  draft.report('audit', { action: 'task.cancel', actor })
  if (runsWorkflow(head)) {
    liftHold(head, 'stuckTask')
    return queueRun(draft, 'Cancellation')
  }
  for (const input of inputsOf(head)) input.stop ??= 'user'
  endIfIdle(draft, { status: 'cancelled' })
}

/** The thread whose call began the task cancels it. The task may have been erased since. */
export function takeCancellation(draft: TurnDraft): void {
  if (draft.head.task) cancelTask(draft, 'model')
}

export function endTask(draft: TurnDraft, outcome: TaskOutcome, standing?: string): void {
  const { head, now } = draft
  const task = taskOf(draft)
  task.ended = { ...outcome, at: now, standing }
  task.early = undefined
  task.timers = undefined
  withdrawWaits(draft)
  if (task.caller) postToThread(draft, { destination: task.caller.threadId, task: 'result' })
  const fields = { workflow: task.workflow?.name, status: outcome.status, durationMs: now - head.life.createdAt }
  // A cancelled task has an error if one of its undos has failed.
  draft.report('error' in outcome && outcome.error !== undefined ? 'task.failed' : 'task.ended', fields)
}

/** A prompt's task stays open while an approval, an operation, a sub-agent or an unknown outcome does, or a reminder. */
function endIfIdle(draft: TurnDraft, outcome: TaskOutcome): void {
  const { active, inbox } = draft.head
  // A reminder's turn must not make a failure look like a success, even if it is due already.
  const keepsOpen = (input: Input): boolean => outcome.status === 'completed' || !('reminderId' in input)
  if (active || [...inbox.waiting, ...inbox.reminders].some(keepsOpen) || hasMoreToDo(draft.head, true)) return
  inbox.waiting = []
  endTask(draft, taskOf(draft).ending ?? outcome)
}

/** Nothing runs in the task until it is tried again, perhaps by a build that fits it. */
export function holdTask(draft: TurnDraft, problem: string, waitMs: number): void {
  hold(draft, { reason: 'stuckTask', problem }, waitMs)
  draft.report('task.stuck', { workflow: taskOf(draft).workflow?.name })
}

/** This runs in the commit that ends any turn of a task. An operator who stops such a turn cancels the task. */
export function afterTaskTurn(draft: TurnDraft, outcome: TurnOutcome, replies: Reply[]): void {
  const { head, items } = draft
  if (!isOpenTask(head)) return
  if (outcome.kind === 'stopped') cancelTask(draft, 'operator')
  const task = taskOf(draft)
  if (task.ended) return
  // A call that was in flight at the cancellation may have begun to wait since.
  if (task.ending) withdrawWaits(draft)
  if (task.workflow) {
    const hasSeenAll = outcome.kind === 'waiting' && outcome.seen === progressOf(head)
    if (!hasSeenAll || callsIn(head, 'pending').length > 0) queueRun(draft, 'News')
    if (outcome.kind === 'failed') holdTask(draft, outcome.detail, AFTER_FAILURE_MS)
    return
  }
  const text = textsOf(replies).join('\n\n')
  const hasFailed = outcome.kind === 'failed' || outcome.kind === 'overBudget'
  endIfIdle(draft, hasFailed ? { status: 'failed', error: text } : { status: 'completed', result: items.keep(text) })
}

/** This changes whenever a workflow has something new to act on. */
export function progressOf(head: Head): string {
  const { outcomes, ending, lingerMs } = taskOf({ head })
  return String([outcomes, ending?.status, lingerMs])
}
