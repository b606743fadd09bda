// The chunks that take a client's message from the parts that it has to those that it should have.
import type { TextUIPart, ToolUIPart, UIMessageChunk } from 'ai'
import type { AnswerPart } from './parts'

type Chunks = Generator<UIMessageChunk>

const isTool = (part: AnswerPart | undefined): part is ToolUIPart => part !== undefined && 'toolCallId' in part

function leadsTo(shown: AnswerPart, part: AnswerPart | undefined): boolean {
  if (isTool(shown)) return isTool(part) && part.toolCallId === shown.toolCallId
  if ('id' in shown) return shown.type === part?.type && 'id' in part && part.id === shown.id
  if (shown.type !== 'text' || part?.type !== 'text') return shown.type === part?.type
  // This runs on the whole text for each piece of it, and V8 compares strings far faster than `startsWith` does.
  return part.text.slice(0, shown.text.length) === shown.text
}

export function* chunksBetween(shown: AnswerPart[], parts: AnswerPart[]): Chunks {
  // A model's retry may say something else. A message is a single step, so this takes all of it back.
  const kept = shown.every((part, index) => leadsTo(part, parts[index])) ? shown : []
  if (kept !== shown) yield { type: 'reset-step' }
  for (const [index, part] of parts.entries()) {
    if (part.type === 'text') yield* textChunks(`text-${index}`, kept[index] as TextUIPart | undefined, part)
    else if (isTool(part)) yield* toolChunks(kept[index] as ToolUIPart | undefined, part)
    // A data part with an id takes the place of the one that the client has.
    else if (!kept[index] || ('id' in part && JSON.stringify(part) !== JSON.stringify(kept[index]))) yield part
  }
}

function* textChunks(id: string, shown: TextUIPart | undefined, part: TextUIPart): Chunks {
  const { text, state, providerMetadata } = part
  if (shown?.state === 'done') return
  if (!shown) yield { type: 'text-start', id, providerMetadata }
  const delta = text.slice(shown?.text.length)
  if (delta !== '') yield { type: 'text-delta', id, delta }
  if (state === 'done') yield { type: 'text-end', id }
}

function* toolChunks(shown: ToolUIPart | undefined, part: ToolUIPart): Chunks {
  const { toolCallId, title, input, approval, state } = part
  const toolName = part.type.slice('tool-'.length)
  if (!shown) yield { type: 'tool-input-available', toolCallId, toolName, title, input, providerExecuted: true }
  const approvalId = toolCallId
  if (approval && (!shown?.approval || (state === 'approval-requested' && shown.state !== state))) {
    yield { type: 'tool-approval-request', approvalId, toolCallId, reason: approval.requestReason }
  }
  const approved = approval?.approved
  if (approved !== undefined && approved !== shown?.approval?.approved) {
    yield { type: 'tool-approval-response', approvalId, approved }
  }
  // A call that was waiting gets its result in place of that remark.
  if (state === 'output-available' && shown?.output !== part.output) {
    const isNew = shown?.state !== state || JSON.stringify(shown.output) !== JSON.stringify(part.output)
    if (isNew) yield { type: 'tool-output-available', toolCallId, output: part.output }
  }
  if (shown?.state === state) return
  if (state === 'output-error') yield { type: 'tool-output-error', toolCallId, errorText: part.errorText }
  if (state === 'output-denied') yield { type: 'tool-output-denied', toolCallId }
}
