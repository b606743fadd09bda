// Makes of any history one that a strict server accepts. How a message is mended never depends on later turns, so each
// prompt begins as the one before it did, which is what providers cache by.
import type { ModelMessage, ToolCallPart, ToolResultPart } from 'ai'
import { RESULT_NOT_KEPT } from '../../words/for-model'
import { partsOf, textPart, type Part } from './parts'
import { holdsSeal, precedesSeal } from './sealed'

const MAX_ID_LENGTH = 40
const NO_RESULT = { type: 'error-text', value: RESULT_NOT_KEPT } as const

const isOurCall = (part: Part): part is ToolCallPart => part.type === 'tool-call' && !part.providerExecuted

/** Servers refuse a message that has only reasoning, or nothing. */
export function saysSomething(parts: Part[]): boolean {
  return parts.some((part) => (part.type === 'text' ? part.text.trim() !== '' : isOurCall(part)))
}

/** A model may invent a name, or write arguments, that its own server refuses to be sent. */
export function mendCall(call: ToolCallPart): ToolCallPart {
  const { input } = call
  const name = call.toolName.slice(0, 64).replace(/[^\w-]/g, '_')
  return {
    ...call,
    // Providers look names up in plain objects, where they would find a `constructor`.
    toolName: name === '' || name in {} ? `${name}_` : name,
    input: typeof input === 'object' && input !== null && !Array.isArray(input) ? input : {},
  }
}

/** Servers refuse blank text, unless they have signed it, or it keeps their signed reasoning in its place. */
function mendText(part: Part, index: number, parts: Part[]): Part[] {
  if (part.type !== 'text') return [part]
  return part.text.trim() === '' && !holdsSeal(part) && !precedesSeal(parts, index)
    ? []
    : [{ ...part, text: part.text.toWellFormed() }]
}

/** A provider's own call has its result in the same message, unless the answer was cut off between the two. */
function isWhole(part: Part, parts: Part[]): boolean {
  if (part.type !== 'tool-result' && !(part.type === 'tool-call' && part.providerExecuted)) {
    return !part.type.startsWith('tool-approval')
  }
  const both = parts.filter((other) => 'toolName' in other && other.toolCallId === part.toolCallId)
  return both.some((other) => other.type !== part.type && !isOurCall(other))
}

function resultsAfter(messages: ModelMessage[], index: number): ToolResultPart[] {
  let end = index + 1
  while (messages[end]?.role === 'tool') end++
  return messages
    .slice(index + 1, end)
    .flatMap(partsOf)
    .filter((part) => part.type === 'tool-result')
}

/** Gives each call an id of its own and exactly one result. */
function mendAnswer(message: ModelMessage, results: ToolResultPart[], usedIds: Set<string>): ModelMessage[] {
  const parts = partsOf(message)
    .flatMap(mendText)
    .filter((part, _index, all) => isWhole(part, all))
  // Leaving it out would put two user messages in a row, which some servers refuse too.
  if (!saysSomething(parts)) return [{ role: 'assistant', content: '(no answer)' }]

  const paired: ToolResultPart[] = []
  const content = parts.map((part) => {
    if (!isOurCall(part)) return part
    let { toolCallId } = part
    const at = results.findIndex((result) => result.toolCallId === toolCallId)
    const [result] = at < 0 ? [] : results.splice(at, 1)
    for (let n = usedIds.size; !toolCallId || toolCallId.length > MAX_ID_LENGTH || usedIds.has(toolCallId); n++) {
      toolCallId = `call${String(n).padStart(5, '0')}`
    }
    usedIds.add(toolCallId)
    const call = { ...mendCall(part), toolCallId }
    paired.push({ type: 'tool-result', output: NO_RESULT, ...result, toolCallId, toolName: call.toolName })
    return call
  })
  const answer = { ...message, content } as ModelMessage
  return paired.length > 0 ? [answer, { role: 'tool', content: paired }] : [answer]
}

export function mendPrompt(messages: ModelMessage[]): ModelMessage[] {
  const usedIds = new Set<string>()
  return messages.flatMap((message, index): ModelMessage[] => {
    // A result goes with its call, or not at all.
    if (message.role === 'tool') return []
    if (message.role === 'assistant') return mendAnswer(message, resultsAfter(messages, index), usedIds)
    if (message.role === 'system') return [message]
    const content = partsOf(message).flatMap(mendText)
    return [{ ...message, content: content.length > 0 ? content : [textPart('(empty)')] } as ModelMessage]
  })
}
