// OpenAI's parameters that the request's schema does not take: which are passed over, and why the rest are refused.
import { z } from 'zod'

/** They tune a model or OpenAI's service, and the agent's own settings decide that. */
const TUNING = new Set([
  ...['temperature', 'top_p', 'top_logprobs', 'frequency_penalty', 'presence_penalty', 'reasoning'],
  ...['truncation', 'context_management', 'parallel_tool_calls', 'service_tier', 'stream_options', 'include'],
  ...['prompt_cache_key', 'prompt_cache_options', 'prompt_cache_retention', 'safety_identifier', 'user'],
])

export const SERVER_LABEL = 'turnkeep'

/** Some clients take an approval request only from a server that they have declared. */
const ownTools = z.object({
  type: z.literal('mcp'),
  server_label: z.literal(SERVER_LABEL),
  allowed_tools: z.null().optional(),
})

/** Values that ask for what happens anyway. */
const NEUTRAL = new Map<string, z.ZodType>([
  ['tools', z.array(ownTools)],
  ['tool_choice', z.literal('auto')],
])

export function hasNoEffect(name: string, value: unknown): boolean {
  return value === null || TUNING.has(name) || NEUTRAL.get(name)?.safeParse(value).success === true
}

export const advice = new Map([
  ['tools', 'The agent runs its own tools.'],
  ['tool_choice', 'The agent chooses its own tools.'],
  ['conversation', 'Continue with "previous_response_id".'],
  ['messages', 'Send the messages as "input".'],
  ['max_tokens', 'Send "max_output_tokens".'],
  ['response_format', 'Send "text.format".'],
])
