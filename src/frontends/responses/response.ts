import { z } from 'zod'
import type { Answer } from '../../engine/engine-api'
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
})

export type StoredRequest = z.infer<typeof storedRequest>

export interface ResponseObject {
  id: string
  status: 'queued' | 'in_progress' | 'incomplete' | Answer['status']
  output: OutputItem[]
  [field: string]: unknown
}

const seconds = (time: string): number => Math.floor(Date.parse(time) / 1000)

export function responseObject(
  { ref, request }: { ref: ResponseRef; request: StoredRequest },
  stage: 'queued' | 'in_progress' | Answer,
  output: OutputItem[] = [],
): ResponseObject {
  const answer = typeof stage === 'string' ? undefined : stage
  const lastEvent = answer?.status === 'completed' && !answer.cutOff ? answer.events.at(-1) : undefined
  const usage = answer && {
    input_tokens: answer.usage.inputTokens,
    input_tokens_details: { cached_tokens: answer.usage.cachedInputTokens ?? 0 },
    output_tokens: answer.usage.outputTokens,
    output_tokens_details: { reasoning_tokens: answer.usage.reasoningTokens ?? 0 },
    total_tokens: answer.usage.inputTokens + answer.usage.outputTokens,
  }
  return {
    id: responseId(ref),
    object: 'response',
    thread_id: ref.threadId,
    status: typeof stage === 'string' ? stage : stage.cutOff ? 'incomplete' : stage.status,
    created_at: Math.floor(request.createdAt / 1000),
    completed_at: lastEvent ? seconds(lastEvent.time) : null,
    model: request.model,
    output,
    error: answer?.error ?? null,
    usage: usage ?? null,
    background: request.background,
    instructions: request.instructions,
    previous_response_id: request.previous,
    metadata: request.metadata,
    incomplete_details: answer?.cutOff ? { reason: 'max_output_tokens' } : null,
    // Typed clients require these.
    parallel_tool_calls: true,
    store: true,
    temperature: null,
    text: { format: { type: 'text' } },
    tool_choice: 'auto',
    tools: [],
    top_p: null,
    truncation: 'auto',
  }
}
