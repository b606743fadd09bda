// How much of a model's limits a prompt takes, as far as can be told without asking it.
import type { FilePart, ModelMessage } from 'ai'
import { asFile, bytesOf, partsOf, type Part, type ResultItem } from './parts'

/** Errs on the high side for English, and is near the mark for JSON and for other scripts. */
export const BYTES_PER_TOKEN = 3.5
/** OpenAI's limit for one request, whatever the window. */
export const MAX_MESSAGES = 2048

const TOKENS_PER_PART = 8
/** A model scales an image down, so its bytes say nothing of its cost. */
const TOKENS_PER_IMAGE = 1500
/** A document costs by the page, which its bytes only hint at. The model's own count corrects this after one call. */
const DOCUMENT = { bytesPerToken: 200, maxTokens: 20_000 }

export const tokensInText = (text = ''): number => Buffer.byteLength(text) / BYTES_PER_TOKEN

const sum = <T>(list: T[], amount: (item: T) => number): number => list.reduce((all, item) => all + amount(item), 0)

function tokensInFile(file: FilePart): number {
  if (file.mediaType.startsWith('image')) return TOKENS_PER_IMAGE
  if (file.mediaType.startsWith('text')) return bytesOf(file) / BYTES_PER_TOKEN
  return Math.min(TOKENS_PER_IMAGE + bytesOf(file) / DOCUMENT.bytesPerToken, DOCUMENT.maxTokens)
}

function tokensInPart(part: Part | ResultItem): number {
  const file = asFile(part)
  if (file) return tokensInFile(file)
  if ('text' in part) return tokensInText(part.text)
  if (part.type === 'tool-call') return tokensInText(JSON.stringify([part.toolCallId, part.toolName, part.input]))
  if (part.type !== 'tool-result') return 0
  const { output } = part
  return output.type === 'content' ? sum(output.value, tokensInPart) : tokensInText(JSON.stringify(output))
}

export function tokensIn(messages: ModelMessage[]): number {
  return sum(messages, (message) => sum(partsOf(message), (part) => TOKENS_PER_PART + tokensInPart(part)))
}

/** As a server counts them: each call, result and piece of reasoning may travel alone, and so may a result's images. */
export function messagesIn(messages: ModelMessage[]): number {
  const hasFiles = (part: Part): boolean => part.type === 'tool-result' && part.output.type === 'content'
  return sum(messages, (message) =>
    message.role === 'user' ? 1 : Math.max(1, partsOf(message).length) + Number(partsOf(message).some(hasFiles)),
  )
}

/** The newest messages that fit. They begin with a user's message, so no tool call is parted from its result. */
export function newestWithin(messages: ModelMessage[], limits: { tokens: number; messages?: number }): ModelMessage[] {
  let { tokens, messages: count = Infinity } = limits
  let start = messages.length
  for (const [index, message] of [...messages.entries()].reverse()) {
    tokens -= tokensIn([message])
    count -= messagesIn([message])
    if (tokens < 0 || count < 0) break
    if (message.role === 'user') start = index
  }
  return messages.slice(start)
}
