import type { Door } from '../../engine/door'
import type { Answer, InputProgress } from '../../engine/engine-api'
import { WAIT_MS } from '../../engine/intake/api-input'
import { eventsOf } from '../../engine/intake/progress'
import type { Envelope } from '../../record/views'
import { responseNotFound, ResponsesError } from './errors'
import { responseId, type ResponseRef } from './ids'
import { callItems, outputItems, type FindExecution } from './output'
import { responseObject, storedRequest, type ResponseObject, type StoredRequest } from './response'

export type Update = { envelope: Envelope } | { text: string } | { answer: Answer }

/** An accepted request, and the way to follow its turn. */
export interface Run {
  ref: ResponseRef
  request: StoredRequest
  /** Where it stood when it was last looked up. Absent while this request is the one that waits for it. */
  progress?: InputProgress
  /** Ends with the answer, or at the signal. Throws if there will be no answer in time. */
  updates(signal?: AbortSignal): AsyncIterable<Update>
  findExecution: FindExecution
}

/** A response that was accepted earlier, by any instance. */
export async function findRun(engine: Door, ref: ResponseRef): Promise<Run | undefined> {
  const progress = await engine.progress(ref.threadId, ref.key)
  const stored = storedRequest.safeParse(progress?.meta)
  if (!progress || !stored.success) return undefined
  return {
    ref,
    request: stored.data,
    progress,
    updates: (signal) => watch(engine, ref, progress, signal),
    findExecution: (id) => engine.threads.execution(ref.threadId, id),
  }
}

async function* watch(
  engine: Door,
  ref: ResponseRef,
  from: InputProgress,
  signal?: AbortSignal,
): AsyncGenerator<Update, void, void> {
  const stop = new AbortController()
  const until = signal ? AbortSignal.any([signal, stop.signal]) : stop.signal
  async function* changes(): AsyncGenerator<InputProgress | undefined> {
    yield from
    yield* engine.followProgress(ref.threadId, ref.key, until)
  }
  const deadline = setTimeout(() => stop.abort(), WAIT_MS)
  let seen = 0
  try {
    for await (const progress of changes()) {
      if (!progress) throw responseNotFound()
      const events = eventsOf(progress)
      for (const envelope of events.slice(seen)) yield { envelope }
      seen = Math.max(seen, events.length)
      if (progress.status === 'finished') return yield { answer: progress.answer }
    }
  } finally {
    clearTimeout(deadline)
  }
  if (!signal?.aborted) throw stillRunning(ref)
}

export function stillRunning(ref: ResponseRef): ResponsesError {
  const message = `The response is not finished yet. Get it from /api/v1/responses/${responseId(ref)} later.`
  return new ResponsesError('turn_still_running', message)
}

/** The response as it stood when the run was found. */
export async function currentResponse(run: Run): Promise<ResponseObject> {
  const { progress } = run
  if (progress?.status === 'finished') return answeredResponse(run, progress.answer)
  const stage = progress?.stopping ? 'cancelled' : progress?.status === 'running' ? 'in_progress' : 'queued'
  return responseObject(run, stage, await callItems(progress ? eventsOf(progress) : [], run.findExecution))
}

export async function finishedResponse(run: Run): Promise<ResponseObject> {
  for await (const update of run.updates()) if ('answer' in update) return answeredResponse(run, update.answer)
  throw stillRunning(run.ref)
}

export async function answeredResponse(run: Run, answer: Answer): Promise<ResponseObject> {
  return responseObject(run, answer, await outputItems(run.ref, answer, run.findExecution))
}
