// What the page sends to the agent's host, and what it gets back.
import { isToolUIPart, type UIMessage } from 'ai'

export interface Field {
  name: string
  label: string
  kind: 'text' | 'number' | 'boolean' | 'date' | 'choice'
  required: boolean
  choices?: (string | number)[]
  many?: boolean
  value?: unknown
}

export interface Form {
  id: string
  kind: 'approval' | 'form'
  text?: string
  /** Only a local host without sign-in gives this. */
  askedOf?: string[]
  fields: Field[]
}

/** How the request for a call's approval stands. */
export interface Approval {
  requestId: string
  status: 'open' | 'approved' | 'denied' | 'expired' | 'withdrawn'
  asksOthers: boolean
  decidedBy?: string
  reason?: string
  fields?: Field[]
  edits?: { by?: string; field: string; from?: unknown; to?: unknown }[]
}

/** A call of an answer that was regenerated or edited away. */
export interface EarlierCallData {
  toolName: string
  title?: string
  input: unknown
  status: string
}

export type Message = UIMessage<
  { status: 'running' | 'completed' | 'incomplete' | 'stopped' | 'failed' },
  {
    request: Approval
    'earlier-call': EarlierCallData
    card: unknown
  }
>

export type MessagePart = Message['parts'][number]

/** The host has answered, and has said why it will not do this. `fields` says what is wrong with each value of a form. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly fields?: Record<string, string>,
  ) {
    super(message)
  }
}

/** Every request goes through here, so this is the place to add the user's token. */
export const request: typeof fetch = async (url, options) => {
  const response = await fetch(url, options)
  if (response.ok) return response
  const { detail, fields } = (await response.json().catch(() => ({}))) as {
    detail?: string
    fields?: Refusal['fields']
  }
  throw detail && response.status < 500 ? new Refusal(detail, fields) : new Error(detail ?? response.statusText)
}

/** Sends a POST if there is a body. Gives undefined for an answer with no content. */
export async function call<Answer>(url: string, body?: object): Promise<Answer | undefined> {
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }
  const response = await request(url, { ...(body && post), signal: AbortSignal.timeout(60_000) })
  return response.status === 204 ? undefined : ((await response.json()) as Answer)
}

export const inWords = (error: unknown): string =>
  error instanceof Refusal ? error.message : 'The agent could not be reached, so that may not have arrived.'

export const textOf = ({ parts }: Message): string =>
  parts.map((part) => (part.type === 'text' ? part.text : '')).join('')

export const isDelayNotice = (part: MessagePart): boolean =>
  part.type === 'text' && part.providerMetadata?.turnkeep?.delayed === true

export const isSame = (a: Message, b: Message): boolean => a.id === b.id && textOf(a).trim() === textOf(b).trim()

/** A call that waits has a remark in the place of its result. */
export function waitsFor(part: MessagePart): string | undefined {
  const output = isToolUIPart(part) ? (part.output as { status?: unknown; waitingFor?: string } | null) : undefined
  return output?.status === 'waiting' ? output.waitingFor : undefined
}
