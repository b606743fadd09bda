// What a response was given, as OpenAI lists it.
import type { ToolCallPart, ToolResultPart } from 'ai'
import { z } from 'zod'
import { dataUrlOf, type Part } from '../../engine/door/content'
import type { Content, Message } from '../../engine/door/door'
import { wholeNumber } from '../../http/input'
import { invalid } from './errors'
import { textPart } from './output'
import { SERVER_LABEL } from './parameters'
import type { Run } from './run'

type Item = { type: string; id: string; [field: string]: unknown }

export const pageQuery = z.object({
  after: z.string().optional(),
  limit: wholeNumber(1).pipe(z.number().max(100)).optional(),
  order: z.enum(['asc', 'desc']).optional(),
})

function contentOf(part: Part): object {
  if (part.type === 'text') return { type: 'input_text', text: part.text }
  return part.mediaType.startsWith('image/')
    ? { type: 'input_image', image_url: dataUrlOf(part), detail: 'auto' }
    : { type: 'input_file', file_data: dataUrlOf(part), filename: part.filename }
}

function callOf({ toolCallId: id, toolName: name, input }: ToolCallPart, { output }: ToolResultPart): Item {
  const value = 'value' in output ? output.value : null
  const outcome = output.type === 'error-text' ? { output: null, error: value } : { output: value, error: null }
  return { type: 'mcp_call', id, name, arguments: JSON.stringify(input), server_label: SERVER_LABEL, ...outcome }
}

function itemsOf({ ref, request }: Run, { text, messages }: Content): Item[] {
  const idAt = (place: number | string): string => `in_${ref.threadId}_${ref.input}_${place}`
  const decisions = (request.decisions ?? []).map(({ executionId, approved }, index) => ({
    ...{ type: 'mcp_approval_response', id: idAt(`d${index}`) },
    ...{ approval_request_id: executionId, approve: approved },
  }))
  const given: Message[] = messages ?? (text === '' ? [] : [{ role: 'user', content: text }])
  const said = given.flatMap(({ role, content }, index): Item[] => {
    const message = { type: 'message', id: idAt(index), role, status: 'completed' }
    if (role === 'tool') return []
    if (typeof content === 'string') {
      return [
        { ...message, content: [role === 'assistant' ? textPart(content) : { type: 'input_text', text: content }] },
      ]
    }
    if (role !== 'assistant') return [{ ...message, content: (content as Part[]).map(contentOf) }]
    // A call of the caller's is stored as two messages, each of one part.
    const [[call], [result]] = [content, given[index + 1]?.content] as [[ToolCallPart], [ToolResultPart]]
    return [callOf(call, result)]
  })
  return [...decisions, ...said]
}

export function inputItemsPage(
  run: Run,
  given: Content,
  { after, limit = 20, order = 'desc' }: z.infer<typeof pageQuery>,
): { object: 'list'; data: Item[]; first_id: string | null; last_id: string | null; has_more: boolean } {
  const items = order === 'asc' ? itemsOf(run, given) : itemsOf(run, given).reverse()
  const start = after === undefined ? 0 : items.findLastIndex(({ id }) => id === after) + 1
  if (after !== undefined && start === 0) throw invalid('after', 'names no input item of this response.')
  const data = items.slice(start, start + limit)
  const [first_id = null, last_id = null] = [data[0]?.id, data.at(-1)?.id]
  return { object: 'list', data, first_id, last_id, has_more: start + limit < items.length }
}
