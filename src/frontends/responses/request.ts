import { z } from 'zod'
import { clientFields } from '../../http/client-fields'
import { invalid, ResponsesError, unsupported } from './errors'
import { advice, hasNoEffect } from './parameters'

const MAX_ITEMS = 1000

const textPart = z.object({ type: z.enum(['input_text', 'output_text']), text: z.string() })
const refusalPart = z.object({ type: z.literal('refusal'), refusal: z.string() })
const imagePart = z.object({
  type: z.literal('input_image'),
  image_url: z.string().nullish().describe('A base64 data URL.'),
  file_id: z.string().nullish(),
  detail: z.string().nullish(),
})
const filePart = z.object({
  type: z.literal('input_file'),
  file_data: z.string().nullish().describe('A base64 data URL.'),
  filename: z.string().nullish(),
  file_id: z.string().nullish(),
  file_url: z.string().nullish(),
})
const part = z.discriminatedUnion('type', [textPart, refusalPart, imagePart, filePart], {
  error: 'must be input_text, output_text, refusal, input_image or input_file.',
})

const id = z.string().max(200).nullish()
const message = z.object({
  type: z.literal('message').optional(),
  id,
  role: z.enum(['user', 'assistant', 'system', 'developer']),
  content: z.union([z.string(), z.array(part)], { error: 'must be a text or a list of parts.' }),
})
const approvalResponse = z.object({
  type: z.literal('mcp_approval_response'),
  id,
  approval_request_id: z.string().trim().min(1).max(200),
  approve: z.boolean(),
  reason: z.string().nullish(),
})
// A client that keeps the conversation itself sends our output items back.
const pastCall = z.object({
  type: z.literal('mcp_call'),
  id: z.string().min(1).max(200),
  name: z.string().regex(/^[\w-]{1,64}$/),
  arguments: z.string(),
  output: z.string().nullish(),
  error: z.unknown().optional(),
  status: z.string().nullish(),
})
const pastApprovalRequest = z.object({
  type: z.literal('mcp_approval_request'),
  id,
  name: z.string().max(200).nullish(),
})
// Another model's, in a history that the client has brought along. It means nothing to ours.
const pastReasoning = z.object({ type: z.literal('reasoning'), id })
const reference = z.object({ type: z.literal('item_reference'), id: z.string().trim().min(1).max(200) })
const item = z.discriminatedUnion(
  'type',
  [message, approvalResponse, pastCall, pastApprovalRequest, pastReasoning, reference],
  {
    error: 'must be a message, item_reference, mcp_approval_response, mcp_approval_request or mcp_call item.',
  },
)

const format = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('text') }),
    z.object({ type: z.literal('json_object') }),
    z.looseObject({ type: z.literal('json_schema'), schema: z.record(z.string(), z.unknown()) }),
  ],
  { error: 'must be text, json_schema or json_object.' },
)

export const responsesRequest = z.object({
  input: z.union([z.string(), z.array(item).max(MAX_ITEMS)], { error: 'must be a text or a list of items.' }),
  model: z.string().nullish().describe("Has no effect: the agent's own model answers."),
  instructions: z.string().nullish().describe("Added to the agent's instructions, for this response only."),
  previous_response_id: z.string().trim().nullish(),
  stream: z.boolean().nullish(),
  background: z.boolean().nullish(),
  store: z.boolean().nullish().describe('If false, its thread is erased ten minutes after all in it has settled.'),
  max_output_tokens: z.int().min(1).nullish().describe("For each model call. It cannot raise the agent's own limit."),
  text: z.object({ format: format.nullish() }).nullish(),
  ...clientFields,
  metadata: z
    .record(z.string().max(64), z.string().max(512))
    .refine((pairs) => Object.keys(pairs).length <= 16, 'may hold at most 16 pairs.')
    .nullish(),
})

export type ResponsesRequest = z.infer<typeof responsesRequest>
export type SentItem = z.infer<typeof item>
export type InputItem = Exclude<SentItem, { type: 'item_reference' }>
export type InputPart = z.infer<typeof part>

/** Checks a request's JSON. A parameter that would change its meaning, and cannot be honoured, is refused by name. */
export function parseRequest(body: unknown): ResponsesRequest {
  if (typeof body !== 'object' || body === null || Array.isArray(body)) {
    throw new ResponsesError('invalid_request', 'The request body must be a JSON object.')
  }
  for (const [name, value] of Object.entries(body)) {
    if (Object.hasOwn(responsesRequest.shape, name) || hasNoEffect(name, value)) continue
    const supported = Object.keys(responsesRequest.shape).join(', ')
    throw unsupported(name.slice(0, 100), advice.get(name) ?? `Leave it out. The parameters are: ${supported}.`)
  }
  const checked = responsesRequest.safeParse(withReferenceTypes(body))
  if (checked.success) return checked.data
  const { path, message } = deepest(checked.error.issues[0]!)
  const param = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('')
  throw invalid(param.slice(1, 200), message)
}

/** A union says only that nothing matched. The alternative that got inside the value has the real cause. */
function deepest(issue: z.core.$ZodIssue): { path: PropertyKey[]; message: string } {
  const inner = issue.code === 'invalid_union' ? issue.errors.flat().find(({ path }) => path.length > 0) : undefined
  if (!inner) return issue
  const { path, message } = deepest(inner)
  return { path: [...issue.path, ...path], message }
}

/** A reference may leave its type out. */
function withReferenceTypes(body: { input?: unknown }): object {
  if (!Array.isArray(body.input)) return body
  const untyped = z.strictObject({ id: z.string(), type: z.null().optional() })
  const typed = (sent: unknown): unknown => {
    const { data } = untyped.safeParse(sent)
    return data ? { ...data, type: 'item_reference' } : sent
  }
  return { ...body, input: body.input.length > MAX_ITEMS ? body.input : body.input.map(typed) }
}
