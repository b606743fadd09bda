// A client that keeps the conversation itself sends our output items back, whole or by their ids alone.
import pMap from 'p-map'
import { MAX_REQUEST_BYTES } from '../../engine/door/content'
import type { Door } from '../../engine/door/door'
import { owns } from '../../http/access/ownership'
import type { Caller } from '../../http/access/rules'
import { invalid, ResponsesError } from './errors'
import { parseMessageId, responseId, threadOfCall, type ResponseRef } from './ids'
import { callItem, type OutputItem } from './output'
import type { InputItem, ResponsesRequest, SentItem } from './request'
import { findRun, responseOf } from './run'

const READS_AT_ONCE = 8

/** `isHearsay` marks a call that an end user has sent, and that none of their threads holds. */
type Placed = { item: InputItem; path: string; isHearsay?: boolean }

export interface Resolved {
  /** With their places in the request. */
  items: Placed[]
  /** How many of them are history, which the caller has sent before. */
  past: number
  previous?: ResponseRef
}

/** The items of one caller's responses. Another person's are like those that do not exist. */
class StoredItems {
  readonly #outputs = new Map<string, Promise<OutputItem[]>>()
  readonly #owned = new Map<string, Promise<boolean>>()

  constructor(
    private readonly engine: Door,
    readonly caller: Caller,
  ) {}

  /** `near` is where to look for a call of release 1, whose id names no thread. */
  async find(id: string, near?: ResponseRef): Promise<OutputItem | undefined> {
    const message = parseMessageId(id)
    const threadId = message?.ref.threadId ?? threadOfCall(id) ?? near?.threadId
    if (threadId === undefined || !(await this.#owns(threadId))) return undefined
    if (message) return (await this.#output(message.ref)).find((item) => item.id === message.id)
    const execution = await this.engine.threads.execution(threadId, id)
    if (!execution) return undefined
    const { toolName, status } = execution
    return callItem({ type: 'toolEnd', executionId: id, toolName, status }, execution)
  }

  /** Of the thread that made this call. */
  async newestResponse(callId: string): Promise<ResponseRef | undefined> {
    const threadId = threadOfCall(callId)
    if (threadId === undefined || !(await this.#owns(threadId))) return undefined
    // Turns that no caller asked for, such as reminders, may have followed it.
    for (let limit = 8; ; limit *= 8) {
      const turns = await this.engine.readTurns(threadId, { limit })
      const found = turns.findLast(({ meta, input }) => meta !== undefined && typeof input === 'string')
      if (found || turns.length < limit) return found && { threadId, input: String(found.input) }
    }
  }

  #owns(threadId: string): Promise<boolean> {
    return remembered(this.#owned, threadId, () => owns(this.caller, this.engine, threadId))
  }

  #output(ref: ResponseRef): Promise<OutputItem[]> {
    return remembered(this.#outputs, responseId(ref), async () => {
      const run = await findRun(this.engine, ref)
      return run ? (await responseOf(run, run.turn)).output : []
    })
  }
}

function remembered<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make()
  known.set(key, value)
  return value
}

async function expand(sent: SentItem[], stored: StoredItems, previous?: ResponseRef): Promise<Placed[]> {
  const near = previous ?? sent.flatMap(({ id }) => parseMessageId(id ?? '')?.ref ?? []).at(-1)
  const answered = new Set(
    sent.flatMap((item) => (item.type === 'mcp_approval_response' ? item.approval_request_id : [])),
  )
  // An item may be referred to twice, as a call and as its result. It stands at the later place.
  const idOf = (id: string): string => parseMessageId(id)?.id ?? id
  const places = new Map(
    sent.flatMap((item, index) => (item.type === 'item_reference' ? [[idOf(item.id), index]] : [])),
  )
  let bytes = 0
  const find = async (id: string): Promise<OutputItem | undefined> => {
    const item = bytes > MAX_REQUEST_BYTES ? undefined : await stored.find(id, near)
    bytes += JSON.stringify(item ?? '').length
    if (bytes <= MAX_REQUEST_BYTES) return item
    throw new ResponsesError('body_too_large', 'The items that the request refers to are over the limit of 16 MB.')
  }
  const whole = async (item: SentItem, index: number): Promise<Placed[]> => {
    const path = `input[${index}]`
    const { isEndUser } = stored.caller
    if (item.type === 'mcp_call' && (isEndUser || (!item.output && !item.error))) {
      const found = await find(item.id)
      return [found?.type === 'mcp_call' ? { item: found, path } : { item, path, isHearsay: isEndUser }]
    }
    if (item.type !== 'item_reference') return [{ item, path }]
    if (places.get(idOf(item.id)) !== index) return []
    const found = await find(item.id)
    const isRequest = answered.has(item.id) && (!found || (found.type === 'mcp_call' && found.status === 'incomplete'))
    if (isRequest) return []
    if (found) return [{ item: found, path }]
    const message = `"${path}.id" names no item. It may have been erased, or have passed the retention of the journal.`
    throw new ResponsesError('item_not_found', message, `${path}.id`)
  }
  return (await pMap(sent, whole, { concurrency: READS_AT_ONCE })).flat()
}

const isAnswer = ({ item }: Placed): boolean => 'role' in item && item.role === 'assistant'

export async function resolveInput(
  { input }: ResponsesRequest,
  previous: ResponseRef | undefined,
  engine: Door,
  caller: Caller,
): Promise<Resolved> {
  const stored = new StoredItems(engine, caller)
  const items = await expand(typeof input === 'string' ? [{ role: 'user', content: input }] : input, stored, previous)
  const past = items.findLastIndex(isAnswer) + 1
  if (previous) return { items, past, previous }

  // Decisions further up were made in earlier requests.
  const first = items.findIndex(({ item }, index) => index >= past && item.type === 'mcp_approval_response')
  const decision = items[first]?.item
  if (decision?.type !== 'mcp_approval_response') {
    const history = items.slice(0, past).filter(({ item }) => item.type !== 'mcp_approval_response')
    return { items: [...history, ...items.slice(past)], past: history.length }
  }
  // An approval is answered in the thread that asked, which has the history already.
  const asking = await stored.newestResponse(decision.approval_request_id)
  if (!asking) throw invalid('previous_response_id', 'is needed to answer this approval request.')
  return { items: items.slice(first).filter(({ item }) => item.type !== 'mcp_call'), past: 0, previous: asking }
}
