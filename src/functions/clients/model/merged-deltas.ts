// The AI SDK passes each event of a model's stream through several validations and streams, at about 0.1 ms an event.
// Text events that have arrived together are joined before that, which delays nothing and saves most on a busy instance.
import { createParser } from 'eventsource-parser'

interface TextEvent {
  choices: [{ delta: { content: string } }]
}

/** The event, if it holds a piece of text and nothing else that the SDK would read. */
function asTextEvent(data: string): TextEvent | undefined {
  try {
    const event = JSON.parse(data) as {
      choices: { delta: Record<string, unknown>; finish_reason?: unknown }[]
      usage?: unknown
      error?: unknown
    }
    const [choice, other] = event.choices
    const { role: _role, content, ...rest } = choice!.delta
    const more = [other, event.usage, event.error, choice!.finish_reason, ...Object.values(rest)]
    return typeof content === 'string' && !more.some(Boolean) ? (event as unknown as TextEvent) : undefined
  } catch {
    return undefined
  }
}

function mergeDeltas(): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder()
  let events: (string | TextEvent)[] = []
  const parser = createParser({
    onEvent({ data }) {
      const [last, text] = [events.at(-1), asTextEvent(data)]
      if (text && typeof last === 'object') last.choices[0].delta.content += text.choices[0].delta.content
      else events.push(text ?? data)
    },
  })
  const lines = (event: string | TextEvent): string =>
    `data: ${typeof event === 'string' ? event.replaceAll('\n', '\ndata: ') : JSON.stringify(event)}\n\n`
  return new TransformStream({
    transform(bytes, controller) {
      parser.feed(decoder.decode(bytes, { stream: true }))
      if (events.length > 0) controller.enqueue(Buffer.from(events.map(lines).join('')))
      events = []
    },
  })
}

/** `fetch` for Chat Completions. */
export const fetchMerged: typeof fetch = async (input, init) => {
  const response = await fetch(input, init)
  const streams = response.ok && response.headers.get('content-type')?.startsWith('text/event-stream')
  return streams && response.body ? new Response(response.body.pipeThrough(mergeDeltas()), response) : response
}
