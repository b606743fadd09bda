// The client parses an answer whole, with `JSON.parse`, and has no hook before that. So its `fetch` is where a list
// loses its malformed tools, and where large numbers are saved from being rounded.
import { createParser } from 'eventsource-parser'
import { quoteLargeNumbers } from '../../exact-json'
import { isRecord } from '../tools/field-names'

type Fields = Record<string, unknown>
type Rewrite = (message: string) => Promise<string>
/** Gives the definitions that the client is to get, for one page of the server's. */
type SiftTools = (tools: unknown[]) => unknown[]

async function withResult(message: string, change: (result: Fields) => Fields): Promise<string> {
  const exact = await quoteLargeNumbers(message)
  try {
    const answer = JSON.parse(exact) as { result?: unknown }
    return JSON.stringify(isRecord(answer.result) ? { ...answer, result: change(answer.result) } : answer)
  } catch {
    // The client reports it.
    return exact
  }
}

function sifted(result: Fields, sift: SiftTools): Fields {
  const { resultType, nextCursor, tools } = result
  return Array.isArray(tools) ? { resultType, nextCursor: nextCursor ?? undefined, tools: sift(tools) } : result
}

/**
 * Many languages write null for what is absent. Some servers break base64 into lines, send it as a data URL or give an
 * image no type. The client refuses all of these, although the tool has run.
 */
function tidied(fields: Fields): Fields {
  const tidy = (name: string, value: unknown): unknown => {
    if (name === 'content' && value === null) return []
    if (name === 'content' && Array.isArray(value))
      return value.map((part: unknown) => (isRecord(part) ? tidied(part) : part))
    if (name === 'resource' && isRecord(value)) return tidied(value)
    const isBase64 = name === 'blob' || (name === 'data' && (fields.type === 'image' || fields.type === 'audio'))
    return isBase64 && typeof value === 'string' ? value.replace(/^data:[^,]*;base64,|\s+/g, '') : (value ?? undefined)
  }
  const tidier = Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, tidy(name, value)]))
  return fields.type === 'image' ? { ...tidier, mimeType: tidier.mimeType ?? 'application/octet-stream' } : tidier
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

async function rewritten(response: Response, change: (result: Fields) => Fields): Promise<Response> {
  if (response.status !== 200 || !response.body) return response
  const rewrite: Rewrite = (message) => withResult(message, change)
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
    if (method === 'tools/list') return rewritten(response, (result) => sifted(result, sift))
    return method === 'tools/call' ? rewritten(response, tidied) : response
  }
}
