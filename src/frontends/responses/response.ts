import { z } from 'zod'
import type { EndedTurn } from '../../engine/door/door'
import { responseId, type ResponseRef } from './ids'
import type { OutputItem } from './output'

/** Stored with the input: what a response repeats of its request, and what tells a retry from a reused key. */
export const storedRequest = z.object({
  fingerprint: z.string(),
  createdAt: z.number(),
  model: z.string(),
  background: z.boolean(),
  instructions: z.string().nullable(),
  previous: z.string().nullable(),
  metadata: z.record(z.string(), z.string()),
  temporary: z.boolean().optional(),
  /** The response's fields for settings that are not the model's defaults. */
  used: z.record(z.string(), z.unknown()).optional(),
  decisions: z.array(z.object({ executionId: z.string(), approved: z.boolean() })).optional(),
})

export type StoredRequest = z.infer<typeof storedRequest>

export interface ResponseObject {
  id: string
  status: 'queued' | 'in_progress' | 'incomplete' | 'cancelled' | 'completed' | 'failed'
  output: OutputItem[]
  [field: string]: unknown
}

const seconds = (time: string): number => Math.floor(Date.parse(time) / 1000)

export function responseObject(
  { ref, request }: { ref: ResponseRef; request: StoredRequest },
  stage: 'queued' | 'in_progress' | 'cancelled' | EndedTurn,
  output: OutputItem[] = [],
): ResponseObject {
  const answer = typeof stage === 'string' ? undefined : stage
  const status = typeof stage === 'string' ? stage : stage.status === 'stopped' ? 'cancelled' : stage.status
  const lastEvent = status === 'completed' ? answer?.events.at(-1) : undefined
  const usage = answer && {
    input_tokens: answer.usage.inputTokens,
    input_tokens_details: { cached_tokens: answer.usage.cachedInputTokens ?? 0, cache_write_tokens: 0 },
    output_tokens: answer.usage.outputTokens,
    output_tokens_details: { reasoning_tokens: answer.usage.reasoningTokens ?? 0 },
    total_tokens: answer.usage.inputTokens + answer.usage.outputTokens,
  }
  return {
    id: responseId(ref),
    object: 'response',
    thread_id: ref.threadId,
    status,
    created_at: Math.floor(request.createdAt / 1000),
    completed_at: lastEvent ? seconds(lastEvent.time) : null,
    model: request.model,
    output,
    // Without a `type`, @ai-sdk/openai reports a failed turn as invalid JSON.
    error: answer?.error ? { type: 'server_error', ...answer.error } : null,
    usage: usage ?? null,
    background: request.background,
    instructions: request.instructions,
    previous_response_id: request.previous,
    metadata: request.metadata,
    incomplete_details: status === 'incomplete' ? { reason: 'max_output_tokens' } : null,
    store: !request.temporary,
    access_programs: null,
    max_output_tokens: null,
    parallel_tool_calls: true,
    reasoning: null,
    temperature: null,
    text: { format: { type: 'text' } },
    tool_choice: 'auto',
    tools: [],
    top_p: null,
    truncation: 'auto',
    ...request.used,
  }
}
