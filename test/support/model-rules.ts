// What OpenAI's service answers 400 to. Each function gives the reason, or nothing for a request that it takes.
import type { ChatMessage } from './model-server'

const LEGAL_NAME = /^[A-Za-z0-9_-]{1,64}$/

function unpaired(messages: ChatMessage[]) {
  let open = new Set<string>()
  for (const message of messages) {
    if (message.role === 'tool' ? !open.delete(message.tool_call_id) : open.size > 0) return true
    if (message.tool_calls) open = new Set(message.tool_calls.map(({ id }) => id))
  }
  return open.size > 0
}

function faultOfMessage({ role, content, tool_calls: calls }: ChatMessage) {
  if (role === 'assistant' && !content?.length && !calls?.length) return 'An assistant message needs content or calls.'
  if (Array.isArray(content) && content.length === 0) return 'A list of content may not be empty.'
  if (typeof content === 'string' && !content.isWellFormed()) return 'Text holds half of a surrogate pair.'
  if (new Set(calls?.map(({ id }) => id)).size < (calls?.length ?? 0)) return 'Two tool calls have one id.'
  for (const { id, function: called } of calls ?? []) {
    if (!LEGAL_NAME.test(called.name)) return `A tool call's name does not match ${LEGAL_NAME}.`
    if (!id || id.length > 40) return "A tool call's id has 1 to 40 characters."
    if (!called.arguments.startsWith('{')) return "A tool call's arguments are a JSON object."
  }
}

const TYPES = ['string', 'number', 'integer', 'boolean', 'array', 'object', 'null']

function faultOfPart(schema) {
  if (typeof schema === 'boolean') return undefined
  if (typeof schema !== 'object' || schema === null || Array.isArray(schema))
    return "is not of type 'object', 'boolean'."
  const types = 'type' in schema ? [schema.type].flat() : []
  if (types.some((type) => !TYPES.includes(type))) return 'type is not valid under any of the given schemas.'
  if (types.includes('array') && !('items' in schema)) return 'array schema missing items.'
  if ('required' in schema && !Array.isArray(schema.required)) return "required is not of type 'array'."
  if (schema.description === null) return "None is not of type 'string'."
  if (typeof schema.exclusiveMinimum === 'boolean') return "True is not of type 'number'."
  if (schema.pattern?.includes('\\p{')) return "is not a 'regex'."
  const named = Object.values({ ...schema.properties, ...schema.$defs })
  return [...named, ...(schema.anyOf ?? []), schema.items ?? true].map(faultOfPart).find(Boolean)
}

function faultOfTool({ function: { name, parameters = { type: 'object' } } }) {
  const isPlain =
    parameters.type === 'object' && !['oneOf', 'anyOf', 'allOf', 'enum', 'not'].some((key) => key in parameters)
  const fault = isPlain ? faultOfPart(parameters) : "schema must have type 'object' and no union at the top level."
  return fault && `Invalid schema for function '${name}': ${fault}`
}

/** The rules that both APIs share. */
export function faultOfPrompt({ messages, tools = [] }: { messages: ChatMessage[]; tools?: { function }[] }) {
  if (messages.length > 2048) return `Invalid 'messages': array too long. The maximum is 2048, got ${messages.length}.`
  if (tools.length > 128) return "Invalid 'tools': array too long."
  if (tools.some((tool) => !LEGAL_NAME.test(tool.function.name))) return `A tool's name does not match ${LEGAL_NAME}.`
  if (unpaired(messages)) return 'Each tool call needs its result.'
  return [...tools.map(faultOfTool), ...messages.map(faultOfMessage)].find(Boolean)
}

export function faultOfChat({ messages }: { messages: ChatMessage[] }) {
  const holdsMedia = ({ content }: ChatMessage) => Array.isArray(content) && content.some(({ type }) => type !== 'text')
  if (messages.some((message) => message.role !== 'user' && holdsMedia(message))) return 'Only users may send images.'
}

/** `sealed` is the reasoning that this server gave out. It stores nothing else. */
export function faultOfResponses({ input, previous_response_id }, sealed: Set<string>) {
  if (previous_response_id) return 'Previous response not found.'
  if (input.length > 2048) return "Invalid 'input': array too long."
  const callIds = input.filter(({ type }) => type === 'function_call').map(({ call_id }) => call_id)
  if (new Set(callIds).size < callIds.length) return 'Duplicate item found.'
  for (const [index, item] of input.entries()) {
    if (item.type === 'item_reference') return `Item with id '${item.id}' not found.`
    if (item.type !== 'reasoning') continue
    if (!sealed.has(item.encrypted_content)) return 'The encrypted content could not be verified.'
    const next = input[index + 1]
    if (!next || next.role === 'user') return 'A reasoning item was provided without its required following item.'
  }
}
