// What the OpenAPI document says of the answers. OpenAI's own reference has the rest of each object.
import { z } from 'zod'

const outputItem = z.object({ type: z.string().describe('message, mcp_call or mcp_approval_request.'), id: z.string() })

export const responseAnswer = z
  .looseObject({
    id: z.string(),
    status: z.string().describe('queued or in_progress, and then completed, incomplete, failed or cancelled.'),
    output: z.array(outputItem),
    thread_id: z.string().optional().describe('For the routes of threads.'),
  })
  .meta({ id: 'Response', description: "OpenAI's Response object." })

export const streamEvent = z
  .looseObject({ type: z.string(), sequence_number: z.int() })
  .meta({ id: 'ResponseEvent', description: "One of OpenAI's streaming events." })

export const itemList = z.looseObject({
  object: z.literal('list'),
  data: z.array(z.looseObject({ type: z.string(), id: z.string() })),
  has_more: z.boolean(),
})

export const model = z.object({ id: z.string(), object: z.literal('model'), created: z.int(), owned_by: z.string() })
