import { randomUUID } from 'node:crypto'
import { hasEnded, type Door, type Submission } from '../../engine/door/door'
import { inputKey } from '../../engine/door/ids'
import { hasCode } from '../../errors'
import { ownId, owns } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import type { UserApp } from '../../http/app'
import { previousNotFound, ResponsesError, unsupported } from './errors'
import { assertSameRequest, claimKey, fingerprintOf } from './idempotency'
import { isTemporary, ownThread, parseResponseId, responseId, type ResponseRef } from './ids'
import { toInput } from './input'
import { openToolsIn } from './open-calls'
import { resolveInput } from './references'
import type { ResponsesRequest } from './request'
import type { StoredRequest } from './response'
import { answerExpired, findRun, submitRun, type Run } from './run'
import { modelName, turnOptions } from './turn-options'

interface CreateOptions {
  caller: Caller
  idempotencyKey?: string
  /** The client says that it has sent this request before. */
  isRetry: boolean
  /** Where it would branch, it joins the end of the thread. */
  neverBranches: boolean
}

/** Finds a request's thread (a new one, the previous response's, or a branch of that) and has it accepted there. */
export async function createRun(request: ResponsesRequest, app: UserApp, options: CreateOptions): Promise<Run> {
  const { caller, neverBranches } = options
  const { engine, threadStorage: storage } = app
  const { user } = caller
  const idempotencyKey = options.idempotencyKey && ownId(caller, options.idempotencyKey)
  const named = request.previous_response_id ? parseResponseId(request.previous_response_id) : undefined
  if (request.previous_response_id && !named) throw previousNotFound()
  const resolved = await resolveInput(request, named, engine, caller)
  const { previous } = resolved
  if (previous && !(await owns(caller, engine, previous.threadId))) throw previousNotFound()

  const { body, decisions } = await toInput(request, resolved)
  const { asked, used } = await turnOptions(request, app)
  // An approval can be answered only where it was asked.
  const wasTemporary = previous !== undefined && isTemporary(previous)
  const temporary = request.store === false || (wasTemporary && decisions !== undefined)
  if (temporary && decisions && !wasTemporary) {
    throw unsupported('store', 'An approval is answered in the thread that asked for it, and that one is stored.')
  }
  const meta: StoredRequest = {
    fingerprint: fingerprintOf(request),
    createdAt: Date.now(),
    model: modelName(app),
    background: request.background ?? false,
    instructions: request.instructions ?? null,
    previous: previous ? responseId(previous) : null,
    metadata: request.metadata ?? {},
    ...{ temporary: temporary || undefined, used, decisions },
  }
  const id = idempotencyKey ?? randomUUID()
  const own = ownThread(id, previous, { user, temporary })
  // With a key, a retry finds its first run. With a previous response, the thread knows its own calls.
  const isRetry = options.isRetry && !idempotencyKey
  const openTools = previous ? [] : openToolsIn(resolved.items.map(({ item }) => item))
  const mayRepeat = isRetry || openTools.length > 0 ? { isRetry, openTools } : undefined
  const submit = (target: Pick<Submission, 'threadId' | 'conversation' | 'after'>): Promise<Run> =>
    submitRun(
      engine,
      { id, kind: 'message', body: { ...body, ...asked, meta }, user, decisions, mayRepeat, ...target },
      meta,
    )

  if (idempotencyKey) {
    await claimKey(storage, idempotencyKey, meta.fingerprint)
    const earlier = await earlierAttempt(engine, { threadId: own.threadId, input: inputKey(id) }, previous)
    if (earlier) {
      assertSameRequest(earlier.request, meta.fingerprint)
      // An unfinished one is submitted again, since the first attempt may have died before it queued a wake-up.
      return earlier.turn && hasEnded(earlier.turn) ? earlier : submit({ threadId: earlier.ref.threadId })
    }
  }
  if (temporary) await engine.wakeLater(own.threadId)
  if (!previous) return submit(own)

  try {
    const after = neverBranches ? undefined : previous.input
    if (temporary === wasTemporary) return await submit({ threadId: previous.threadId, after })
  } catch (error) {
    if (!hasCode(error, 'thread_moved')) throw hasCode(error, 'thread_not_found') ? previousNotFound() : error
  }
  const turn = await branchingTurn(engine, previous, decisions !== undefined)
  await engine.threads.branch(previous.threadId, turn, own.threadId, own.conversation)
  return submit({ threadId: own.threadId })
}

async function earlierAttempt(engine: Door, own: ResponseRef, previous?: ResponseRef): Promise<Run | undefined> {
  if (previous) return (await findRun(engine, { ...own, threadId: previous.threadId })) ?? findRun(engine, own)
  // Read in this order, so that an attempt which begins meanwhile is not taken for one that has expired.
  const thread = await engine.threads.get(own.threadId)
  if (!thread) return undefined
  const run = await findRun(engine, own)
  // What was asked for as a new conversation must never join an old one.
  if (!run && thread.turns > 0) throw answerExpired()
  return run
}

async function branchingTurn(engine: Door, previous: ResponseRef, decides: boolean): Promise<number> {
  const turn = (await findRun(engine, previous))?.turn
  if (!turn) throw previousNotFound()
  if (decides) {
    const message =
      'This response has been continued already, and an approval cannot be answered on a branch. ' +
      'Send the answer with the newest response of the conversation as "previous_response_id".'
    throw new ResponsesError('approval_on_branch', message, 'previous_response_id')
  }
  if (hasEnded(turn)) return turn.turn
  const message = 'This request would branch from that response. Wait until it has finished.'
  throw new ResponsesError('previous_response_unfinished', message, 'previous_response_id')
}
