// What is taken from a request: one message of the user's, or their decisions. The rest is the client's own copy.
import { z } from 'zod'
import { clientNamed } from '../../agent/time-zone'
import { assertTextFits, fileAt, type Part } from '../../engine/door/content'
import type { Content, Submission } from '../../engine/door/door'
import { clientFields } from '../../http/client-fields'
import { checkInput } from '../../http/input'
import { HttpProblem } from '../../http/problems'

const id = z.string().min(1).max(200)
// It must fit in a path, and not pass for a signed-in user's, which is a JSON list. A path's ids are trimmed.
export const chatId = id.trim().regex(/^[^[/]+$/, 'must hold neither "/" nor "[".')

const message = z.looseObject({ id: z.string().optional(), role: z.string(), parts: z.array(z.unknown()) })

export const chatRequest = z.object({
  id: chatId,
  messages: z.array(message).optional().describe('Only the last is read, or the one that `messageId` names.'),
  message: message.optional().describe('In place of `messages`.'),
  trigger: z.enum(['submit-message', 'regenerate-message']).nullish(),
  messageId: z.string().nullish(),
  ...clientFields,
})

const userPart = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('text'), text: z.string() }),
    z.object({ type: z.literal('file'), url: z.string(), filename: z.string().max(255).nullish() }),
  ],
  { error: 'must be "text" or "file".' },
)
const userMessage = z.object({ id, parts: z.array(userPart).max(1000) })
const responded = z.object({
  state: z.literal('approval-responded'),
  approval: z.object({ id, approved: z.boolean(), reason: z.string().nullish() }),
})

export interface Said {
  messageId: string
  parts: Part[]
  /** The id of the user's message before it, if the client has sent that too. */
  follows?: string
  client?: Content['client']
  /** The client has dropped what followed this message. */
  action: 'send' | 'edit' | 'regenerate'
}

export interface Decided {
  decisions: NonNullable<Submission['decisions']>
  reasons: string[]
}

const invalid = (problem: string): HttpProblem => new HttpProblem(400, 'invalid_request', problem)

export function readRequest(request: z.infer<typeof chatRequest>): Said | Decided {
  const { messages = request.message ? [request.message] : [], trigger, messageId } = request
  const regenerates = trigger === 'regenerate-message'
  // An approval may be answered in a message that is no longer the last.
  const named = messageId && !regenerates ? messages.findLast((one) => one.id === messageId) : undefined
  const last = named ?? messages.at(-1)
  if (last?.role === 'user') {
    const follows = messages.slice(0, messages.lastIndexOf(last)).findLast(({ role }) => role === 'user')?.id
    return {
      ...said(last, regenerates ? 'regenerate' : named ? 'edit' : 'send'),
      follows,
      client: clientNamed(request),
    }
  }
  const decided = last?.role === 'assistant' && !regenerates ? decidedIn(last.parts) : undefined
  if (decided?.decisions.length) return decided
  throw invalid('"messages" must end with one whose role is "user", or hold the answer to an approval request.')
}

function said(sent: unknown, action: Said['action']): Said {
  const checked = checkInput(userMessage, sent)
  assertTextFits(checked.parts.flatMap((part) => (part.type === 'text' ? part.text : [])))
  const parts = checked.parts.flatMap((part): Part[] => {
    if (part.type === 'text') return part.text.trim() === '' ? [] : [part]
    const file = fileAt(part.url, part.filename)
    if (file) return [file]
    throw invalid('The "url" of a file must be a base64 data URL that holds it. Nothing is fetched.')
  })
  if (parts.length === 0) throw invalid('The message holds nothing to answer. Send a text or a file.')
  return { messageId: checked.id, parts, action }
}

function decidedIn(parts: unknown[]): Decided {
  const approvals = parts.flatMap((part) => responded.safeParse(part).data?.approval ?? [])
  if (new Set(approvals.map((approval) => approval.id)).size < approvals.length) {
    throw invalid('The message answers one approval request twice.')
  }
  const reasons = approvals.flatMap(({ reason }) => (reason?.trim() ? reason : []))
  assertTextFits(reasons)
  return { decisions: approvals.map(({ id: executionId, approved }) => ({ executionId, approved })), reasons }
}
