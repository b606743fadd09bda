import { hasEnded } from '../../engine/door/door'
import { messageId } from './ids'
import { callItem, isCall, textPart, type MessageItem, type OutputItem, type ToolEvent } from './output'
import { responseObject, type ResponseObject } from './response'
import { responseOf, watchRun, type Run } from './run'

interface StreamEvent {
  type: string
  [field: string]: unknown
}

type Events = Generator<StreamEvent>

/** A run as OpenAI's streaming events. Without live text they depend on the journal alone, so they can be replayed. */
export async function* streamEvents(run: Run, signal: AbortSignal): AsyncGenerator<StreamEvent> {
  const output = new StreamedOutput(run)
  const queued = run.request.background
  yield { type: 'response.created', response: responseObject(run, queued ? 'queued' : 'in_progress') }
  if (queued) yield { type: 'response.queued', response: responseObject(run, 'queued') }

  let seen: number | undefined
  for await (const turn of watchRun(run, signal)) {
    if (turn.status === 'queued') continue
    if (seen === undefined) yield { type: 'response.in_progress', response: responseObject(run, 'in_progress') }
    for (const { event, sequence } of turn.events.slice(seen)) {
      if (isCall(event)) yield* await output.showCall(event, sequence)
      // This keeps the message's place among the calls when the turn runs on another instance.
      else if (event.type === 'text') yield* output.openMessage()
    }
    seen = Math.max(seen ?? 0, turn.events.length)
    if (hasEnded(turn)) yield* output.finish(await responseOf(run, turn))
    else if (!run.turn) yield* output.showText(turn.liveText ?? '')
  }
}

interface OpenMessage {
  id: string
  sent: string
}

/** What the client has been shown so far. */
class StreamedOutput {
  readonly #indexes = new Map<string, number>()
  readonly #done = new Set<string>()
  #message: OpenMessage | undefined

  constructor(private readonly run: Run) {}

  /** `text` is all of the reply so far. After a model retry it starts again, and may or may not turn out the same. */
  *showText(text: string): Events {
    if (begins(this.#message?.sent ?? '', text)) return
    if (this.#message && !begins(text, this.#message.sent)) yield* this.#takeBack()
    yield* this.openMessage()
    yield* this.#extend(this.#message!, text)
  }

  *openMessage(id = messageId(this.run.ref, 0)): Events {
    if (this.#message) return
    // The id of a message that was taken back is not used again.
    const unused = this.#indexes.has(`message ${id}`) ? `${id}_${this.#indexes.size}` : id
    this.#message = { id: unused, sent: '' }
    yield* this.#add(emptyMessage(unused, 'in_progress'))
    yield { type: 'response.content_part.added', ...this.#place(this.#message), part: textPart('') }
  }

  async showCall(event: ToolEvent, sequence: number): Promise<Events> {
    const { engine, ref } = this.run
    const item = callItem(event, await engine.threads.execution(ref.threadId, event.executionId, sequence))
    return event.type === 'toolStart' ? this.#add(item) : this.#show(item)
  }

  *finish(response: ResponseObject): Events {
    const output: OutputItem[] = []
    for (const item of response.output) {
      if (item.type === 'message') output.push(yield* this.#showMessage(item))
      else output.push(yield* this.#show(item))
    }
    if (this.#message) yield* this.#takeBack()
    // OpenAI has no event for a cancelled response.
    const ending = response.status === 'cancelled' ? 'incomplete' : response.status
    yield { type: `response.${ending}`, response: { ...response, output } }
  }

  *#showMessage(item: MessageItem): Generator<StreamEvent, MessageItem> {
    const part = item.content[0]!
    if (this.#message && !begins(part.text, this.#message.sent)) yield* this.#takeBack()
    yield* this.openMessage(item.id)
    const message = this.#message!
    yield* this.#extend(message, part.text)
    return yield* this.#close(message, { ...item, id: message.id })
  }

  *#extend(message: OpenMessage, text: string): Events {
    const delta = text.slice(message.sent.length)
    message.sent = text
    if (delta) yield { type: 'response.output_text.delta', ...this.#place(message), delta, logprobs: [] }
  }

  /** Deltas cannot be unsent. The message ends empty and incomplete, and the final response leaves it out. */
  *#takeBack(): Events {
    const message = this.#message!
    yield* this.#close(message, { ...emptyMessage(message.id, 'incomplete'), content: [textPart('')] })
  }

  *#close(message: OpenMessage, item: MessageItem): Generator<StreamEvent, MessageItem> {
    const part = item.content[0]!
    for (const [annotation_index, annotation] of part.annotations.entries()) {
      yield { type: 'response.output_text.annotation.added', ...this.#place(message), annotation_index, annotation }
    }
    yield { type: 'response.output_text.done', ...this.#place(message), text: part.text, logprobs: [] }
    yield { type: 'response.content_part.done', ...this.#place(message), part }
    this.#message = undefined
    return yield* this.#show(item)
  }

  *#add(item: OutputItem): Events {
    if (this.#indexes.has(identity(item))) return
    const index = this.#indexes.size
    this.#indexes.set(identity(item), index)
    yield { type: 'response.output_item.added', output_index: index, item }
  }

  *#show<Item extends OutputItem>(item: Item): Generator<StreamEvent, Item> {
    yield* this.#add(item)
    if (this.#done.has(identity(item))) return item
    this.#done.add(identity(item))
    yield { type: 'response.output_item.done', output_index: this.#indexes.get(identity(item)), item }
    return item
  }

  #place({ id }: OpenMessage): Record<string, unknown> {
    return { item_id: id, output_index: this.#indexes.get(`message ${id}`), content_index: 0 }
  }
}

/** This runs on the whole text for each piece of it, and V8 compares strings far faster than `startsWith` does. */
const begins = (text: string, start: string): boolean => text.slice(0, start.length) === start

const identity = ({ type, id }: OutputItem): string => `${type} ${id}`

function emptyMessage(id: string, status: MessageItem['status']): MessageItem {
  return { type: 'message', id, role: 'assistant', status, content: [] }
}
