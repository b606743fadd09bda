import type { Log } from '../engine/ports'
import { describeError } from '../errors'
import { json } from './json'

const CHUNK_LENGTH = 256 * 1024

async function nextChunk(pieces: AsyncIterator<string>): Promise<string> {
  let chunk = ''
  while (chunk.length < CHUNK_LENGTH) {
    const { done, value } = await pieces.next()
    if (done) break
    chunk += value
  }
  return chunk
}

/**
 * JSON text, made as fast as the client reads. A failure within the first chunk is thrown. A later one breaks the
 * connection before the closing brace, so a part cannot pass for the whole.
 */
export async function jsonStream(log: Log, pieces: AsyncIterator<string>): Promise<Response> {
  const first = await nextChunk(pieces)
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(Buffer.from(first)),
    async pull(controller) {
      const chunk = await nextChunk(pieces).catch((error: unknown) => {
        log('error', 'stream.failed', describeError(error))
        throw error
      })
      if (chunk === '') controller.close()
      else controller.enqueue(Buffer.from(chunk))
    },
    cancel: async () => void (await pieces.return?.()),
  })
  // The header asks proxies, and the function's own trigger, to pass the body on as it comes.
  return new Response(body, { headers: json(null, 200, { 'x-accel-buffering': 'no' }).headers })
}
