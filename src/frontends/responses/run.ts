// A response is the turn of one input. This file submits or finds that turn, and gives the response as it stands.
import { endOf, hasEnded, WAIT_MS, type Door, type Submission, type Turn } from '../../engine/door/door'
import { hasCode } from '../../errors'
import { responseNotFound, ResponsesError } from './errors'
import { assertSameRequest } from './idempotency'
import { responseId, type ResponseRef } from './ids'
import { outputItems } from './output'
import { responseObject, storedRequest, type ResponseObject, type StoredRequest } from './response'

/** An accepted request. */
export interface Run {
  engine: Door
  ref: ResponseRef
  request: StoredRequest
  /** Its turn when it was looked up. It is absent if this HTTP request is the one that waits for the turn. */
  turn?: Turn
}

/** Gives the input to its thread, and resolves as soon as it is stored there. */
export async function submitRun(engine: Door, submission: Submission, request: StoredRequest): Promise<Run> {
  const { background, fingerprint } = request
  const ref = await engine.submit(submission, background ? { runForMs: 0 } : { runForMs: WAIT_MS, caller: 'waits' })
  if (!background && !ref.duplicate) return { engine, ref, request }
  const stored = await findRun(engine, ref)
  if (!stored) throw answerExpired()
  assertSameRequest(stored.request, fingerprint)
  return background ? stored : { engine, ref, request: stored.request }
}

/** Finds a response that was accepted earlier, by any instance. */
export async function findRun(engine: Door, ref: ResponseRef): Promise<Required<Run> | undefined> {
  const turn = await engine.read(ref)
  const request = storedRequest.safeParse(turn?.meta).data
  return turn && request && { engine, ref, request, turn }
}

export async function* watchRun({ engine, ref, turn }: Run, signal?: AbortSignal): AsyncGenerator<Turn> {
  if (turn) yield turn
  if (turn && hasEnded(turn)) return
  try {
    yield* engine.watch(ref, signal)
  } catch (error) {
    if (turn && hasCode(error, 'answer_expired')) throw responseNotFound()
    if (!hasCode(error, 'turn_still_running')) throw error
    const message = `The response is not finished yet. Get it from /api/v1/responses/${responseId(ref)} later.`
    throw new ResponsesError('turn_still_running', message)
  }
}

/** Without a view of the turn, this waits for its end. */
export async function responseOf(run: Run, seen?: Turn): Promise<ResponseObject> {
  const turn = seen ?? (await endOf(watchRun(run)))
  const stage = turn.stopped ? 'cancelled' : turn.status === 'running' ? 'in_progress' : 'queued'
  return responseObject(run, hasEnded(turn) ? turn : stage, await outputItems(run.engine, run.ref, turn))
}

export function answerExpired(): ResponsesError {
  const message = 'This request was answered before, and its response has since been erased or has expired.'
  return new ResponsesError('answer_expired', message)
}
