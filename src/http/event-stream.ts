import type { Log } from '../engine/ports'
import { describeError } from '../errors'

const KEEP_ALIVE_MS = 15_000
/** Azure ends any request at 230 seconds. */
const LONGEST_MS = 225_000

export interface ServerEvent {
  id?: number
  event?: string
  data?: unknown
  /** Sent in place of JSON. */
  word?: '[DONE]'
}

/**
 * Server-sent events, taken from `source` as fast as the client reads. Its signal aborts when the client goes, or
 * after `limitMs`, which also ends the stream of a client that has stopped reading.
 */
export function eventStream(
  log: Log,
  source: (signal: AbortSignal) => AsyncIterable<ServerEvent>,
  limitMs = LONGEST_MS,
): Response {
  const gone = new AbortController()
  const events = source(gone.signal)[Symbol.asyncIterator]()
  let keepAlive: NodeJS.Timeout
  let deadline: NodeJS.Timeout
  const stop = (): void => {
    clearInterval(keepAlive)
    clearTimeout(deadline)
    gone.abort()
    events.return?.().catch(() => undefined)
  }
  const close = (controller: ReadableStreamDefaultController): void => {
    controller.close()
    stop()
  }
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      // The platform sends no headers until there is a first chunk.
      controller.enqueue(Buffer.from(': open\n\n'))
      keepAlive = setInterval(() => controller.enqueue(Buffer.from(': keep-alive\n\n')), KEEP_ALIVE_MS)
      deadline = setTimeout(close, limitMs, controller)
    },
    async pull(controller) {
      const next = await events.next().catch((error: unknown) => {
        if (!gone.signal.aborted) log('error', 'stream.failed', describeError(error))
      })
      if (gone.signal.aborted) return
      if (next && !next.done) controller.enqueue(Buffer.from(frame(next.value)))
      else close(controller)
    },
    cancel: stop,
  })
  return new Response(body, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' },
  })
}

/** JSON text holds no line break, so nothing in the data can pass for a field or an event. */
function frame({ id, event, data, word }: ServerEvent): string {
  return `${id === undefined ? '' : `id: ${id}\n`}${event ? `event: ${event}\n` : ''}data: ${word ?? JSON.stringify(data)}\n\n`
}
