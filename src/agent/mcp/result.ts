// An MCP tool's result as the model gets it: all that it says, and nothing twice.
import { isDeepStrictEqual } from 'node:util'
import type { ToolResultPart } from 'ai'
import { parseExact } from '../../exact-json'
import { forModel } from '../../words/files'
import { TOOL_ENDINGS } from '../../words/for-model'
import { hasText } from '../attachments'
import { textIn, typeOf } from '../files/read-file'
import { asFile, contentOf, nameOnly, textPart, type ResultItem } from '../model/parts'
import { isRecord } from '../tools/field-names'

interface Content {
  type: string
  text?: string
  data?: unknown
  mimeType?: string
  uri?: string
  name?: string
  resource?: { uri: string; mimeType?: string; text?: unknown; blob?: string }
}

export interface McpResult {
  content?: Content[]
  structuredContent?: unknown
  isError?: boolean
}

interface ResultFile {
  name: string | undefined
  mediaType: string | undefined
  base64: string
}

/** Every image, sound and binary resource of a result passes here. The engine reads it as it does any other file. */
async function shownFile({ name, mediaType: label, base64 }: ResultFile): Promise<ResultItem> {
  const mediaType = await typeOf({ bytes: Buffer.from(base64, 'base64'), name, label })
  return { type: 'file', mediaType, filename: name, data: { type: 'data', data: base64 } }
}

async function itemsOf(part: Content): Promise<ResultItem[]> {
  const { type, text = '', data, mimeType, resource } = part
  if (type === 'text') return [textPart(text)]
  if ((type === 'audio' || mimeType !== undefined) && typeof data === 'string' && !/[^\w+/=\r\n]/.test(data)) {
    return [await shownFile({ name: undefined, mediaType: mimeType, base64: data })]
  }
  const [start, label] = /^data:([^,]*);base64,/.exec(part.uri ?? '') ?? []
  if (start)
    return [await shownFile({ name: part.name, mediaType: label, base64: part.uri?.slice(start.length) ?? '' })]
  if (type !== 'resource' || !resource) return [textPart(JSON.stringify(part))]
  const { uri, blob = '' } = resource
  // A `data:` address would be the whole file again.
  const name = uri.startsWith('data:') ? undefined : uri
  const body =
    typeof resource.text === 'string'
      ? textPart(resource.text)
      : await shownFile({ name: name?.split('/').at(-1), mediaType: resource.mimeType, base64: blob })
  return name === undefined ? [body] : [textPart(`[Resource ${JSON.stringify(name)}]`), body]
}

/** Servers should repeat a structured result as text. Some wrap a text or a list in `result`, with an item a block. */
async function isSaidIn(texts: string[], structured: unknown): Promise<boolean> {
  const values = await Promise.all(texts.map((text) => parseExact(text).catch(() => ({ value: text }))))
  const parsed = values.map(({ value }) => value)
  const [only, other] = isRecord(structured) ? Object.entries(structured) : []
  const isWrapped = only && !other && ['result', 'content'].includes(only[0])
  const forms = [structured, ...(isWrapped ? [only[1]] : [])].map((form): unknown => JSON.parse(JSON.stringify(form)))
  const said = [...parsed, ...texts, ...(texts.length > 0 ? [parsed, texts] : [])]
  if (forms.some((form) => said.some((one) => isDeepStrictEqual(one, form)))) return true
  const compact = (text: string): string => text.replace(/\s+/g, '')
  const json = compact(JSON.stringify(structured))
  return typeof structured === 'object' && texts.some((text) => compact(text).includes(json))
}

const base64In = (item: ResultItem): string => String((item.type === 'file' && contentOf(item)) || '')

/** The structured result as text, without the files that the result also holds as blocks. */
function withoutFiles(structured: unknown, items: ResultItem[]): string {
  const files = new Set(items.map(base64In).filter(Boolean))
  const isFile = (value: unknown): boolean =>
    typeof value === 'string' && files.has(value.replace(/^data:[^,]*,|\s/g, ''))
  return JSON.stringify(structured, (_key, value: unknown) => (isFile(value) ? forModel.fileOfResult : value))
}

async function modelItems({ content = [], structuredContent = null }: McpResult): Promise<ResultItem[]> {
  const items = (await Promise.all(content.map(itemsOf))).flat()
  // A resource may hold the structured result as a file.
  const said = structuredContent === null ? items : await Promise.all(items.map(inWords))
  const texts = said.flatMap((item) => (item.type === 'text' ? item.text : []))
  // Some servers copy the blocks themselves, images and all.
  const isCopy = isRecord(structuredContent) && isDeepStrictEqual(Object.values(structuredContent), [content])
  const adds =
    structuredContent !== null && !(isCopy && content.length > 0) && !(await isSaidIn(texts, structuredContent))
  // Anthropic refuses a block without words.
  const spoken = items.filter((item) => item.type !== 'text' || item.text.trim() !== '')
  return adds ? [...spoken, textPart(withoutFiles(structuredContent, items))] : spoken
}

export async function toModelOutput({ output }: { output: unknown }): Promise<ToolResultPart['output']> {
  const result = output as McpResult
  // The protocol's first revision had `toolResult` in place of both.
  if (!result.content) return { type: 'json', value: output as never }
  const value = await modelItems(result)
  return { type: 'content', value: value.length > 0 ? value : [textPart(TOOL_ENDINGS.empty)] }
}

async function inWords(item: ResultItem): Promise<ResultItem> {
  const file = asFile(item)
  if (!file) return item
  if (!hasText(file.mediaType)) return nameOnly(file)
  return textIn(Buffer.from(base64In(item), 'base64'), file.mediaType).then(textPart, () => nameOnly(file))
}

/** An error is told to the model by its texts alone, so they must say all of it. */
export async function withWholeError(result: McpResult): Promise<McpResult> {
  if (!result.isError) return result
  return { isError: true, content: (await Promise.all((await modelItems(result)).map(inWords))) as Content[] }
}
