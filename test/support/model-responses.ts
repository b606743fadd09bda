// The Responses side of the model stub: its requests in the shape of Chat Completions, and its answers as events.
import { randomUUID } from 'node:crypto'
import type { ChatMessage, ModelAnswer } from './model-server'

export function asChat({ input, tools }) {
  const messages: ChatMessage[] = []
  for (const item of input) {
    if (item.type === 'function_call') {
      if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', content: null })
      ;(messages.at(-1).tool_calls ??= []).push({ id: item.call_id, function: item })
    } else if (item.type === 'function_call_output') {
      messages.push({ role: 'tool', tool_call_id: item.call_id, content: item.output })
    } else if (item.role === 'assistant' && messages.at(-1)?.tool_calls) {
      messages.at(-1).content = item.content
    } else if (item.role) {
      messages.push({ role: item.role === 'developer' ? 'system' : item.role, content: item.content })
    }
  }
  const providerTools = tools?.map(({ type }) => type).filter((type) => type !== 'function')
  const functions = tools?.filter(({ type }) => type === 'function').map((tool) => ({ function: tool }))
  return { messages, tools: functions, providerTools }
}

export function responseEvents(request, answer: ModelAnswer, { calls, usage, sealed }): object[] {
  const { text = '', reasoning, commentary, search, fault } = answer
  const id = (prefix: string) => `${prefix}_${randomUUID()}`
  const items = []
  if (reasoning) {
    const encrypted_content = request.include?.includes('reasoning.encrypted_content') ? id('sealed') : undefined
    if (encrypted_content) sealed.add(encrypted_content)
    items.push({ type: 'reasoning', id: id('rs'), summary: [], encrypted_content })
  }
  const message = (text, phase) => ({
    type: 'message',
    id: id('msg'),
    role: 'assistant',
    phase,
    content: [{ type: 'output_text', text }],
  })
  if (commentary) items.push(message(commentary, 'commentary'))
  if (search) {
    items.push({
      type: 'web_search_call',
      id: id('ws'),
      status: 'completed',
      action: { type: 'search', query: search },
    })
  }
  if (text) items.push(message(text, commentary && 'final_answer'))
  for (const call of calls) {
    items.push({ type: 'function_call', id: id('fc'), call_id: call.id, status: 'completed', ...call.function })
  }

  const reason = { length: 'max_output_tokens', filteredOutput: 'content_filter' }[fault]
  const response = { id: id('resp'), created_at: Math.floor(Date.now() / 1000), model: request.model }
  const deltas = ({ type, id: item_id, content }) =>
    type === 'message'
      ? content[0].text.split(/(?<=\s)/).map((delta) => ({ type: 'response.output_text.delta', item_id, delta }))
      : []
  return [
    { type: 'response.created', response },
    ...items.flatMap((item, output_index) => [
      { type: 'response.output_item.added', output_index, item },
      ...deltas(item),
      { type: 'response.output_item.done', output_index, item },
    ]),
    {
      type: reason ? 'response.incomplete' : 'response.completed',
      response: {
        ...{ ...response, output: items, incomplete_details: reason && { reason } },
        usage: {
          input_tokens: usage.prompt_tokens,
          input_tokens_details: usage.prompt_tokens_details,
          output_tokens: usage.completion_tokens,
          output_tokens_details: usage.completion_tokens_details,
        },
      },
    },
  ]
}
