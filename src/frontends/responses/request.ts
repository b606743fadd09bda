import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { invalid, ResponsesError, unsupported } from './errors'

const textPart = z.object({ type: z.enum(['input_text', 'output_text']), text: z.string() })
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
const part = z.discriminatedUnion('type', [textPart, imagePart, filePart], {
  error: 'must be input_text, output_text, input_image or input_file.',
})

const message = z.object({
  type: z.literal('message').optional(),
  role: z.enum(['user', 'assistant', 'system', 'developer']),
  content: z.union([z.string(), z.array(part)], { error: 'must be a text or a list of parts.' }),
})
const approvalResponse = z.object({
  type: z.literal('mcp_approval_response'),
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
})
const pastApprovalRequest = z.object({ type: z.literal('mcp_approval_request') })
const item = z.discriminatedUnion('type', [message, approvalResponse, pastCall, pastApprovalRequest], {
  error: 'must be a message, mcp_approval_response, mcp_approval_request or mcp_call item.',
})

export const responsesRequest = z.object({
  input: z.union([z.string(), z.array(item).max(1000)], { error: 'must be a text or a list of items.' }),
  model: z.string().nullish().describe("Has no effect: the agent's own model answers."),
  instructions: z.string().nullish().describe("Added to the agent's instructions, for this response only."),
  previous_response_id: z.string().trim().nullish(),
  stream: z.boolean().nullish(),
  background: z.boolean().nullish(),
  metadata: z
    .record(z.string().max(64), z.string().max(512))
    .refine((pairs) => Object.keys(pairs).length <= 16, 'may hold at most 16 pairs.')
    .nullish(),
})

export type ResponsesRequest = z.infer<typeof responsesRequest>
export type InputItem = z.infer<typeof item>
export type InputPart = z.infer<typeof part>

/** Values that ask for what happens anyway. Many clients send them unasked. */
const neutralValues = new Map<string, unknown[]>([
  ['store', [true]],
  ['tools', [[]]],
  ['tool_choice', ['auto']],
  ['parallel_tool_calls', [true]],
  ['include', [[]]],
  ['text', [{}, { format: { type: 'text' } }]],
  ['truncation', ['auto']],
  ['service_tier', ['auto', 'default']],
  ['stream_options', [{}, { include_obfuscation: false }]],
])

const advice = new Map([
  ['store', 'Every response is stored. Erase its thread to remove it.'],
  ['tools', 'The agent runs its own tools.'],
  ['conversation', 'Continue with "previous_response_id".'],
  ['messages', 'Send the messages as "input".'],
  ['user', 'A response belongs to whoever signed in. Put labels of your own in "metadata".'],
])

/** Checks a request's JSON. A parameter that would not be honoured is refused by name, never ignored. */
export function parseRequest(body: unknown): ResponsesRequest {
  if (typeof body !== 'object' || body === null || Array.isArray(body)) {
    throw new ResponsesError('invalid_request', 'The request body must be a JSON object.')
  }
  for (const [name, value] of Object.entries(body)) {
    if (value === null || Object.hasOwn(responsesRequest.shape, name)) continue
    if (neutralValues.get(name)?.some((neutral) => isDeepStrictEqual(neutral, value))) continue
    const supported = Object.keys(responsesRequest.shape).join(', ')
    throw unsupported(name.slice(0, 100), advice.get(name) ?? `Leave it out. The parameters are: ${supported}.`)
  }
  const checked = responsesRequest.safeParse(body)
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
