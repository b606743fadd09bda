import { assertTextFits, contentOf, fileAt, toJson, type Part } from '../../engine/door/content'
import type { Content, Message, Submission } from '../../engine/door/door'
import { parseExact } from '../../exact-json'
import * as forModel from '../../words/for-model'
import { invalid, unsupported } from './errors'
import type { Resolved } from './references'
import type { InputPart, ResponsesRequest } from './request'

/** What the engine is given for a request. */
export async function toInput(
  request: ResponsesRequest,
  { items, past }: Resolved,
): Promise<Pick<Submission, 'body' | 'decisions'>> {
  const decisions = toDecisions(items)
  const byItem = await Promise.all(items.map(toMessages))
  const messages = byItem.flat()
  const textOf = ({ content }: Message): string =>
    typeof content === 'string' ? content : contentOf((content as Part[]).filter(({ type }) => type === 'text')).text
  assertTextFits([
    ...byItem.slice(past).flat().map(textOf),
    request.instructions ?? '',
    JSON.stringify(request.text?.format?.type === 'json_schema' ? request.text.format : undefined) ?? '',
  ])
  if (decisions.length === 0 && messages.every(({ role }) => role === 'system')) {
    throw invalid('input', 'holds nothing to answer. Send a text, a user message or an approval response.')
  }

  // Commands and `onMessage` see the last thing that the user said. The model sees all of the messages.
  const spoken = byItem.filter((_, index) => !items[index]?.isHearsay).flat()
  const said = spoken.findLast(({ role }) => role === 'user')?.content as string | Part[] | undefined
  const body: Content = typeof said === 'object' ? contentOf(said) : { text: said ?? '' }
  if (messages.length > (typeof said === 'string' ? 1 : 0)) body.messages = messages
  if (request.instructions?.trim()) body.instructions = request.instructions
  return decisions.length > 0 ? { body, decisions } : { body }
}

function toDecisions(items: Resolved['items']): NonNullable<Submission['decisions']> {
  const answers = new Map<string, boolean>()
  for (const { item, path } of items) {
    if (item.type !== 'mcp_approval_response') continue
    if (answers.get(item.approval_request_id) === !item.approve) {
      throw invalid(`${path}.approve`, 'contradicts an earlier answer to the same approval request.')
    }
    answers.set(item.approval_request_id, item.approve)
  }
  return [...answers].map(([executionId, approved]) => ({ executionId, approved }))
}

async function toMessages({ item, path, isHearsay }: Resolved['items'][number]): Promise<Message[]> {
  switch (item.type) {
    case 'reasoning':
    case 'mcp_approval_request':
      return []
    case 'mcp_approval_response':
      return item.reason?.trim() ? [{ role: 'user', content: forModel.reasonForDecision(item.reason) }] : []
    case 'mcp_call': {
      const call = { toolCallId: item.id, toolName: item.name }
      const error = toJson(item.error, `${path}.error`)
      const input = toJson(await parseArguments(item.arguments, path), `${path}.arguments`)
      const output = error
        ? { type: 'error-text', value: typeof error === 'string' ? error : JSON.stringify(error) }
        : { type: 'text', value: item.output ?? forModel.RESULT_NOT_KNOWN }
      if (isHearsay) {
        const claim = forModel.hearsay(item.name, item.arguments, output.value)
        return [{ role: 'user', content: claim }]
      }
      return [
        { role: 'assistant', content: [{ type: 'tool-call', ...call, input }] },
        { role: 'tool', content: [{ type: 'tool-result', ...call, output }] },
      ]
    }
    default: {
      const role = item.role === 'developer' ? 'system' : item.role
      const parts: Part[] =
        typeof item.content === 'string'
          ? [{ type: 'text', text: item.content }]
          : item.content.map((part, index) => toPart(part, `${path}.content[${index}]`))
      const { text, attachments } = contentOf(parts)
      if (!attachments) return text.trim() ? [{ role, content: text }] : []
      if (role !== 'user') throw invalid(`${path}.content`, 'only a user message may hold images and files.')
      return [{ role, content: parts }]
    }
  }
}

async function parseArguments(text: string, path: string): Promise<unknown> {
  try {
    return (await parseExact(text)).value
  } catch {
    throw invalid(`${path}.arguments`, 'must be JSON text.')
  }
}

function toPart(part: InputPart, path: string): Part {
  const inline = 'Send the content itself, as a base64 data URL.'
  if (part.type === 'refusal') return { type: 'text', text: part.refusal }
  if (part.type !== 'input_image' && part.type !== 'input_file') return { type: 'text', text: part.text }
  if (part.file_id) throw unsupported(`${path}.file_id`, inline)
  if (part.type === 'input_file') {
    if (part.file_url) throw unsupported(`${path}.file_url`, inline)
    return fileOf(part.file_data, `${path}.file_data`, part.filename)
  }
  return fileOf(part.image_url, `${path}.image_url`)
}

function fileOf(url: string | null | undefined, path: string, filename?: string | null): Part {
  const file = fileAt(url ?? '', filename)
  if (!file) throw invalid(path, 'must be a base64 data URL, such as "data:image/png;base64,…".')
  return file
}
