// Fits a thread's messages to the API that is about to get them, which need not be the one that they came from.
import type { FilePart, ModelMessage, TextPart, ToolResultPart } from 'ai'
import { forModel } from '../../words/files'
import { isRecording } from '../attachments'
import { mendPrompt } from './mend-prompt'
import { asFile, bytesOf, contentOf, isProvidersOwn, mapFiles, nameOnly, partsOf, textPart, type Part } from './parts'
import { withUnmarkedData } from './unmarked-data'

export const MAX_FILE_BYTES = 16 * 2 ** 20
/** Azure OpenAI refuses a request with more. */
const MAX_IMAGES = 50

function keepParts(messages: ModelMessage[], keeps: (part: Part) => boolean): ModelMessage[] {
  return messages.map((message) =>
    message.role === 'assistant' && !partsOf(message).every(keeps)
      ? ({ ...message, content: partsOf(message).filter(keeps) } as ModelMessage)
      : message,
  )
}

/** Without all that a server may stop accepting: files, sealed reasoning, and the work of a provider's own tools. */
export function plainest(messages: ModelMessage[]): ModelMessage[] | undefined {
  let changed = false
  const keeps = (part: Part): boolean => {
    const isPlain = (part.type === 'text' || part.type === 'tool-call') && !isProvidersOwn(part)
    changed ||= !isPlain
    return isPlain
  }
  const named = mapFiles(messages, (file) => {
    changed = true
    return nameOnly(file)
  })
  const plain = keepParts(named, keeps)
  return changed ? plain : undefined
}

function newestFiles(messages: ModelMessage[]): ModelMessage[] {
  let room = MAX_FILE_BYTES
  let images = 0
  return mapFiles(messages, (file) => {
    const isTooMany = file.mediaType.startsWith('image') && ++images > MAX_IMAGES
    return !isTooMany && (room -= bytesOf(file)) >= 0 ? file : nameOnly(file)
  })
}

function spellOut(file: FilePart): FilePart | TextPart {
  const content = file.mediaType.startsWith('text/') ? contentOf(file) : undefined
  if (content === undefined) return file
  return textPart((typeof content === 'string' ? Buffer.from(content, 'base64') : Buffer.from(content)).toString())
}

/** Where a tool's message is text only, its files follow it in a user's message. */
function liftFiles(message: ModelMessage): ModelMessage[] {
  if (message.role !== 'tool') return [message]
  const lifted: (TextPart | FilePart)[] = []
  const content = (message.content as ToolResultPart[]).map((result): ToolResultPart => {
    if (result.output.type !== 'content') return result
    const files = result.output.value.flatMap((item) => asFile(item) ?? [])
    const lines = result.output.value.flatMap((item) => (item.type === 'text' ? item.text : []))
    if (files.length > 0) {
      lifted.push(textPart(forModel.filesOfResult(result.toolName, result.toolCallId)), ...files)
      lines.push(forModel.filesFollow)
    }
    return { ...result, output: { type: 'text', value: lines.join('\n') } }
  })
  return [{ ...message, content }, ...(lifted.length > 0 ? [{ role: 'user', content: lifted } as const] : [])]
}

/** `provider` is the model's, such as `openai.responses`. `providerTools` names those of its own that are on offer. */
export function fitPrompt(messages: ModelMessage[], provider: string, providerTools: string[]): ModelMessage[] {
  const api = provider.split('.').at(-1)
  const keeps = (part: Part): boolean => {
    if (isProvidersOwn(part)) return api !== 'chat' && providerTools.includes(part.toolName)
    if (part.type !== 'reasoning') return true
    // Chat Completions knows reasoning as bare text, and Responses only as an item of its own making.
    const isItem = Object.values(part.providerOptions ?? {}).some((of) => of.itemId ?? of.reasoningEncryptedContent)
    return api === 'responses' ? isItem : !isItem
  }
  // Only Google's API takes sound and video whatever the model.
  const taken = (file: FilePart): FilePart | TextPart =>
    isRecording(file.mediaType) && !provider.startsWith('google') ? nameOnly(file) : file
  const prompt = withUnmarkedData(newestFiles(mapFiles(mendPrompt(keepParts(messages, keeps)), taken)))
  if (api === 'responses') return mapFiles(prompt, spellOut)
  return api === 'messages' ? prompt : prompt.flatMap(liftFiles)
}
