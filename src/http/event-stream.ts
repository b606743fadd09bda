import type { Log } from '../engine/ports'
import { describeError } from '../errors'

const KEEP_ALIVE_MS = 15_000

export interface ServerEvent {
  id?: number
  event?: string
  data: unknown
}

/** Server-sent events, taken from `source` as fast as the client reads. Its signal aborts when the client goes. */
export function eventStream(log: Log, source: (signal: AbortSignal) => AsyncIterable<ServerEvent>): Response {
  const gone = new AbortController()
  const events = source(gone.signal)[Symbol.asyncIterator]()
  let keepAlive: NodeJS.Timeout
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      // The platform sends no headers until there is a first chunk.
      controller.enqueue(Buffer.from(': open\n\n'))
      keepAlive = setInterval(() => controller.enqueue(Buffer.from(': keep-alive\n\n')), KEEP_ALIVE_MS)
    },
    async pull(controller) {
      const next = await events.next().catch((error: unknown) => {
        if (!gone.signal.aborted) log('error', 'stream.failed', describeError(error))
      })
      if (gone.signal.aborted) return
      if (next && !next.done) return controller.enqueue(Buffer.from(frame(next.value)))
      clearInterval(keepAlive)
      controller.close()
    },
    async cancel() {
      clearInterval(keepAlive)
      gone.abort()
      await events.return?.()
    },
  })
  return new Response(body, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' },
  })
}

/** JSON text holds no line break, so nothing in the data can pass for a field or an event. */
function frame({ id, event, data }: ServerEvent): string {
  return `${id === undefined ? '' : `id: ${id}\n`}${event ? `event: ${event}\n` : ''}data: ${JSON.stringify(data)}\n\n`
}
