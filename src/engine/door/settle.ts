// What people and operators tell a thread from outside its turns: a decision, an outcome, a repair or a rating.
import type { RunDeadline } from '../../protocol/advance'
import { mayRunAhead } from '../../protocol/ahead'
import { decide } from '../../protocol/calls/approvals'
import { withdrawRequest } from '../../protocol/calls/pending'
import { completeOperation, operationNotFound, resolve, type Outcome } from '../../protocol/calls/resolutions'
import { inOrder, type TurnChange } from '../../protocol/draft'
import { rate } from '../../protocol/inputs/ratings'
import { OWNER_PATIENCE_MS } from '../../protocol/lease'
import { settleReply } from '../../protocol/replies/outbox'
import { postUpload } from '../../protocol/replies/sent-files'
import { resumeBlocked } from '../../protocol/taking'
import { assertAwaitsNoTask, awaitedTask } from '../../protocol/tasks/task-call'
import { settleAfterTurn } from '../../protocol/turns/after-turn'
import { retryTurn, settleUnanswered } from '../../protocol/turns/unanswered'
import { callsIn, openCall } from '../../record/calls'
import { parseOperationId } from '../../record/executions'
import { updateIndex } from '../../record/indexes/index-writes'
import type { Rating } from '../../record/views'
import { findByOperationId } from '../../threads/operation-claims'
import type { Services } from '../services'
import { within } from '../time-limit'
import { commitAndWake } from '../wake-ups'
import type { Answer, Decided, PersonsAnswer, Repair } from './door'
import { commitAndRun } from './submit'

const LOOK_AGAIN_MS = 200

export function settle(services: Services, threadId: string, what: Answer | Repair): Promise<unknown> {
  if (what.kind === 'approval' || what.kind === 'form' || what.kind === 'withdrawal') {
    return settleRequest(services, threadId, what)
  }
  if (what.kind === 'call') return resolveCall(services, threadId, what)
  return commitAndWake(services, threadId, ruleFor(what))
}

type CallRepair = Extract<Repair, { kind: 'call' }>

async function resolveCall(services: Services, threadId: string, repair: CallRepair): Promise<unknown> {
  const { executionId, resolution } = repair
  const { records } = services
  // A worker may have died before it began the task, or a repeat may have taken the task over. No outcome comes then.
  const { head } = await records.read(threadId)
  const taskId =
    ['unknown', 'waiting'].includes(openCall(head, executionId)?.status ?? '') && awaitedTask(head, executionId)
  const isLeftAlone = taskId && (await records.read(taskId)).head.task?.caller?.executionId !== executionId
  const change = inOrder(
    isLeftAlone || 'retry' in resolution ? undefined : (draft) => assertAwaitsNoTask(draft, executionId),
    (draft) => resolve(draft, executionId, resolution),
  )
  return commitAndWake(services, threadId, change)
}

function ruleFor(what: Exclude<Answer | Repair, PersonsAnswer | CallRepair>): TurnChange<unknown> {
  switch (what.kind) {
    case 'resume':
      return resumeBlocked
    case 'upload':
      return (draft) => postUpload(draft, what.uploadId, what.replies)
    case 'turn':
      return (draft) => retryTurn(draft, what.turn)
    case 'undeliveredReply':
      return (draft) => settleReply(draft, what.replyId, what.action)
    case 'failingAfterTurn':
      return (draft) => settleAfterTurn(draft, what.turn, what.action)
    case 'unansweredTurn':
      return (draft) => settleUnanswered(draft, what.turn, what.action)
  }
}

/** A form's values and an approver's edits must first pass the author's schema, which cannot run within a commit. */
async function changeFor(
  services: Services,
  threadId: string,
  answer: PersonsAnswer,
): Promise<TurnChange<Decided> | Decided> {
  const { executionId } = answer
  if (answer.kind === 'withdrawal') return (draft) => withdrawRequest(draft, executionId, answer.by)
  if (answer.kind === 'form') {
    const { checkedForm } = await import('../requests/forms')
    return services.records.view(threadId, (thread) => checkedForm(services, thread, answer))
  }
  const { approved, by, reason, revision, input } = answer
  if (approved && Object.keys(input ?? {}).length > 0) {
    const { checkedEdit } = await import('../requests/edits')
    return services.records.view(threadId, (thread) => checkedEdit(services, thread, answer))
  }
  return (draft) => decide(draft, executionId, approved, by, { reason, revision })
}

/**
 * The click's HTTP request stays open until the tool has ended or time is up, because the platform could cut the tool off
 * after that. It does not wait for the model.
 */
async function settleRequest(services: Services, threadId: string, answer: PersonsAnswer): Promise<Decided> {
  const { executionId, runForMs = 0 } = answer
  const { clock, records } = services
  const deadline: RunDeadline = { until: clock.now() + runForMs, inRequest: true }
  const change = await changeFor(services, threadId, answer)
  if (typeof change !== 'function') return change
  // A workflow's steps run only in the queue worker.
  if (answer.kind === 'form') return commitAndWake(services, threadId, change)
  const { value, thread, working } = await commitAndRun(services, threadId, deadline, change)
  if (runForMs > 0) {
    const stop = new AbortController()
    const toolEnded = async (): Promise<void> => {
      for await (const { head } of records.watch(threadId, stop.signal, records.cached(threadId) ?? thread)) {
        if (openCall(head, executionId)?.status !== 'pending' && callsIn(head, 'inFlight').length === 0) return
      }
    }
    await within(clock, deadline.until - clock.now(), Promise.race([working, toolEnded().catch(() => undefined)]))
    stop.abort()
    // The request is about to return, so its run must hand the rest over.
    deadline.until = clock.now()
  }
  return value
}

/** A message can be rated before the commit that records its id has landed, so this waits for one that is on its way. */
export async function rateMessage(
  services: Services,
  threadId: string,
  messageId: string,
  rating: Omit<Rating, 'time'>,
  withinMs: number,
): Promise<boolean> {
  const { clock, log, records } = services
  const until = clock.now() + withinMs
  for (let pause = 100; ; pause *= 2) {
    const fate = await commitAndWake(services, threadId, (draft) => rate(draft, messageId, rating))
    if (fate === 'rated') {
      // The rating is listed at once. If this write fails, the wake-up makes it later.
      await updateIndex(records, await records.read(threadId)).catch(() => undefined)
      return true
    }
    if (fate === 'unknown' || clock.now() + pause > until) break
    await clock.sleep(pause)
  }
  log('warn', 'rating.unmatched', { threadId })
  return false
}

export async function settleOperation(
  services: Services,
  operationId: string,
  outcome: Outcome,
): ReturnType<typeof completeOperation> {
  const { clock, records } = services
  const derived = parseOperationId(operationId)
  const found = derived ? { ...derived, id: derived.executionId } : await findByOperationId(records, operationId)
  if (!found) throw operationNotFound()
  // A readOnly call hands out its id while its intent is being written, and its outcome may overtake that write.
  const giveUpAt = clock.now() + OWNER_PATIENCE_MS
  while (clock.now() < giveUpAt && (await records.view(found.threadId, (thread) => mayRunAhead(thread, found.id))))
    await clock.sleep(LOOK_AGAIN_MS)
  const change = inOrder(
    (draft) => assertAwaitsNoTask(draft, found.id),
    (draft) => completeOperation(draft, found.id, outcome),
  )
  return commitAndWake(services, found.threadId, change)
}
