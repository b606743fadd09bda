// The client parses an answer whole, with `JSON.parse`, and has no hook before that. So its `fetch` is where a list
// loses its malformed tools, and where a result's large numbers are saved from being rounded.
import { createParser } from 'eventsource-parser'
import { quoteLargeNumbers } from '../../exact-json'
import { isRecord } from '../tools/field-names'

type Rewrite = (message: string) => string | Promise<string>
/** Gives the definitions that the client is to get, for one page of the server's. */
type SiftTools = (tools: unknown[]) => unknown[]

function sifted(message: string, sift: SiftTools): string {
  try {
    const answer = JSON.parse(message) as { result?: unknown }
    const { result } = answer
    if (!isRecord(result) || !Array.isArray(result.tools)) return message
    const { resultType, nextCursor } = result
    const page = { resultType, nextCursor: nextCursor ?? undefined, tools: sift(result.tools) }
    return JSON.stringify({ ...answer, result: page })
  } catch {
    // The client reports it.
    return message
  }
}

function eachEvent(rewrite: Rewrite): TransformStream<string, string> {
  const events: { event?: string; data: string }[] = []
  const parser = createParser({ onEvent: (event) => events.push(event) })
  return new TransformStream({
    async transform(text, controller) {
      parser.feed(text)
      for (const { event = 'message', data } of events.splice(0)) {
        controller.enqueue(`event: ${event}\ndata: ${(await rewrite(data)).replaceAll('\n', '\ndata: ')}\n\n`)
      }
    },
  })
}

async function rewritten(response: Response, rewrite: Rewrite): Promise<Response> {
  if (response.status !== 200 || !response.body) return response
  if (!response.headers.get('content-type')?.includes('text/event-stream')) {
    return new Response(await rewrite(await response.text()), response)
  }
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(eachEvent(rewrite))
  return new Response(events.pipeThrough(new TextEncoderStream()), response)
}

export function mcpFetch(sift: SiftTools): typeof fetch {
  return async (url, init) => {
    // The tools are listed again every so often, so a stream of notifications would only hold a socket for each user.
    if (init?.method === 'GET') return new Response(null, { status: 405 })
    const { method } = JSON.parse(typeof init?.body === 'string' ? init.body : '{}') as { method?: string }
    const response = await fetch(url, init)
    if (method === 'tools/list') return rewritten(response, (message) => sifted(message, sift))
    return method === 'tools/call' ? rewritten(response, quoteLargeNumbers) : response
  }
}
