import { randomUUID } from 'node:crypto'
import type { Engine, Submission } from '../../engine/engine-api'
import { ownId, owns } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import { hasCode } from '../../record/errors'
import { inputKey } from '../../record/names'
import type { StorageV2 } from '../../storage/contract'
import { accept, answerExpired } from './accept'
import { previousNotFound, ResponsesError } from './errors'
import { assertSameRequest, claimKey, fingerprintOf } from './idempotency'
import { ownThread, parseResponseId, type ResponseRef } from './ids'
import { toInput } from './input'
import type { ResponsesRequest } from './request'
import type { StoredRequest } from './response'
import { findRun, type Run } from './run'

export interface CreateOptions {
  engine: Engine
  /** Where idempotency keys are claimed. */
  storage: StorageV2
  /** The name of the model that answers. */
  model: string
  caller: Caller
  idempotencyKey?: string
}

/** Finds a request's thread (a new one, the previous response's, or a branch of that) and has it accepted there. */
export async function createRun(request: ResponsesRequest, options: CreateOptions): Promise<Run> {
  const { engine, storage, model, caller } = options
  const { user } = caller
  const idempotencyKey = options.idempotencyKey && ownId(caller, options.idempotencyKey)
  const previous = request.previous_response_id ? parseResponseId(request.previous_response_id) : undefined
  if (request.previous_response_id && !previous) throw previousNotFound()
  if (previous && !(await owns(caller, engine, previous.threadId))) throw previousNotFound()

  const { body, decisions } = toInput(request)
  const meta: StoredRequest = {
    fingerprint: fingerprintOf(request),
    createdAt: Date.now(),
    model,
    background: request.background ?? false,
    instructions: request.instructions ?? null,
    previous: request.previous_response_id || null,
    metadata: request.metadata ?? {},
  }
  const id = idempotencyKey ?? randomUUID()
  const own = ownThread(id, previous, user)
  const submit = (target: Pick<Submission, 'threadId' | 'conversation' | 'after'>): Promise<Run> =>
    accept(engine, { id, kind: 'message', body: { ...body, meta }, user, decisions, ...target }, meta)

  if (idempotencyKey) {
    await claimKey(storage, idempotencyKey, meta.fingerprint)
    const earlier = await earlierAttempt(engine, { threadId: own.threadId, key: inputKey(id) }, previous)
    if (earlier) {
      assertSameRequest(earlier.request, meta.fingerprint)
      // An unfinished one is submitted again, since the first attempt may have died before it queued a wake-up.
      return earlier.progress?.status === 'finished' ? earlier : submit({ threadId: earlier.ref.threadId })
    }
  }
  if (!previous) return submit(own)

  try {
    return await submit({ threadId: previous.threadId, after: previous.key })
  } catch (error) {
    if (!hasCode(error, 'thread_moved')) throw hasCode(error, 'thread_not_found') ? previousNotFound() : error
  }
  const turn = await branchingTurn(engine, previous, decisions !== undefined)
  await engine.threads.branch(previous.threadId, turn, own.threadId, own.conversation)
  return submit({ threadId: own.threadId })
}

async function earlierAttempt(engine: Engine, own: ResponseRef, previous?: ResponseRef): Promise<Run | undefined> {
  if (previous) return (await findRun(engine, { ...own, threadId: previous.threadId })) ?? findRun(engine, own)
  // Read in this order, so that an attempt which begins meanwhile is not taken for one that has expired.
  const thread = await engine.threads.get(own.threadId)
  if (!thread) return undefined
  const run = await findRun(engine, own)
  // What was asked for as a new conversation must never join an old one.
  if (!run && thread.turns > 0) throw answerExpired()
  return run
}

async function branchingTurn(engine: Engine, previous: ResponseRef, decides: boolean): Promise<number> {
  const progress = (await findRun(engine, previous))?.progress
  if (!progress) throw previousNotFound()
  if (decides) {
    const message =
      'This response has been continued already, and an approval cannot be answered on a branch. ' +
      'Send the answer with the newest response of the conversation as "previous_response_id".'
    throw new ResponsesError('approval_on_branch', message, 'previous_response_id')
  }
  if (progress.status === 'finished') return progress.answer.turn
  const message = 'This response has been continued already. To branch from it, wait until it has finished.'
  throw new ResponsesError('previous_response_unfinished', message, 'previous_response_id')
}
