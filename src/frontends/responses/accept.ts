import { PassThrough } from 'node:stream'
import type { Door } from '../../engine/door'
import type { Receipt, Submission } from '../../engine/engine-api'
import { WAIT_MS } from '../../engine/intake/api-input'
import { hasCode } from '../../record/errors'
import { ResponsesError } from './errors'
import { assertSameRequest } from './idempotency'
import type { ResponseRef } from './ids'
import type { StoredRequest } from './response'
import { findRun, stillRunning, type Run, type Update } from './run'

/** Gives the input to its thread, and resolves as soon as it is stored there. */
export async function accept(engine: Door, submission: Submission, request: StoredRequest): Promise<Run> {
  const { threadId } = submission
  if (request.background) {
    const { key } = await engine.submit(submission, { runForMs: 0 })
    return storedRun(engine, { threadId, key }, request)
  }

  const queue = new PassThrough({ objectMode: true })
  const { key, duplicate } = await new Promise<Receipt>((onAccepted, reject) => {
    engine
      .ask(submission, {
        withinMs: WAIT_MS,
        onAccepted,
        onEvent: (envelope) => queue.write({ envelope }),
        onText: (text) => queue.write({ text }),
      })
      .then(
        (answer) => queue.write({ answer }),
        (error: Error) => {
          queue.write({ error })
          reject(error)
        },
      )
  })
  const ref = { threadId, key }
  return {
    ref,
    request: duplicate ? (await storedRun(engine, ref, request)).request : request,
    findExecution: (id) => engine.threads.execution(threadId, id),
    async *updates(signal) {
      for await (const update of queue as AsyncIterable<Update | { error: Error }>) {
        if ('error' in update) throw hasCode(update.error, 'turn_still_running') ? stillRunning(ref) : update.error
        if (signal?.aborted) return
        yield update
        if ('answer' in update) return
      }
    },
  }
}

async function storedRun(engine: Door, ref: ResponseRef, request: StoredRequest): Promise<Run> {
  const run = await findRun(engine, ref)
  if (!run) throw answerExpired()
  assertSameRequest(run.request, request.fingerprint)
  return run
}

export function answerExpired(): ResponsesError {
  const message = 'This request was answered before, and its response has since been erased or has expired.'
  return new ResponsesError('answer_expired', message)
}
