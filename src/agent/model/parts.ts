// Reading the parts of messages, in each shape that the AI SDK allows.
import type { FilePart, ModelMessage, TextPart, ToolResultPart } from 'ai'
import { forModel } from '../../words/files'

export type Part = Exclude<ModelMessage['content'], string>[number]
type Output = ToolResultPart['output']
export type ResultItem = Extract<Output, { type: 'content' }>['value'][number]

export const textPart = (text: string): TextPart => ({ type: 'text', text })

export function partsOf({ content }: ModelMessage): Part[] {
  return typeof content === 'string' ? [textPart(content)] : content
}

/** The call or the result of a tool that the provider ran itself, in an assistant's message. */
export function isProvidersOwn(part: Part): part is Extract<Part, { toolName: string }> {
  return part.type === 'tool-result' || (part.type === 'tool-call' && part.providerExecuted === true)
}

export function textOf(message: ModelMessage): string {
  return partsOf(message)
    .map((part) => (part.type === 'text' ? part.text : ''))
    .join('')
}

function filePart(part: Part | ResultItem, data: FilePart['data'], mediaType: string): FilePart {
  const { filename, providerOptions } = part as Partial<FilePart>
  return { type: 'file', data, mediaType, filename, providerOptions }
}

/** The image or file that a part is, if it is one. */
export function asFile(part: Part | ResultItem): FilePart | undefined {
  switch (part.type) {
    case 'file':
      return part
    case 'image':
      return filePart(part, part.image, part.mediaType ?? 'image')
    case 'image-data':
    case 'file-data':
      return filePart(part, part.data, part.mediaType)
    case 'image-url':
      return filePart(part, part.url, 'image')
    case 'file-url':
      return filePart(part, part.url, part.mediaType ?? 'application/octet-stream')
    default:
      return undefined
  }
}

/** A message's files in order, those in tools' results included. */
export function filesIn(message: ModelMessage): FilePart[] {
  const itemsOf = (part: Part): (Part | ResultItem)[] =>
    part.type === 'tool-result' && part.output.type === 'content' ? part.output.value : [part]
  return partsOf(message)
    .flatMap(itemsOf)
    .flatMap((part) => asFile(part) ?? [])
}

/** A file's bytes or their base64. Absent if the file is elsewhere, at a URL or with the provider. */
export function contentOf({ data }: FilePart): string | Uint8Array | undefined {
  const tagged = data as { type?: string; data?: unknown; text?: string }
  if (tagged.type === 'text') return Buffer.from(tagged.text ?? '')
  const content = tagged.type === 'data' ? tagged.data : data
  if (typeof content !== 'string') {
    return (content as ArrayBuffer).byteLength === undefined ? undefined : new Uint8Array(content as ArrayBuffer)
  }
  if (content.startsWith('data:')) return content.slice(content.indexOf(',') + 1)
  return /^[a-z][a-z\d+.-]{0,20}:/i.test(content) ? undefined : content
}

export function bytesOf(file: FilePart): number {
  const content = contentOf(file) ?? ''
  return Buffer.byteLength(content, 'base64')
}

/** A tool's output with each file's bytes as base64 and each URL as text, so that it can be stored as JSON. */
export function withFilesAsText(output: Output): unknown {
  if (output.type !== 'content') return output
  const asText = (item: ResultItem): unknown => {
    if (item.type !== 'file') return item
    const content = contentOf(item)
    if (typeof content === 'object')
      return { ...item, data: { type: 'data', data: Buffer.from(content).toString('base64') } }
    return item.data.type === 'url' ? { ...item, data: String(item.data.url) } : item
  }
  return { ...output, value: output.value.map(asText) }
}

/** A tool's output as text, with each file's name in its place. */
export function textOfOutput(output: Output): string {
  if (output.type !== 'content') {
    const value = 'value' in output ? output.value : output
    return typeof value === 'string' ? value : JSON.stringify(value)
  }
  const lines = output.value.map((item) => {
    const file = asFile(item)
    return file ? nameOnly(file).text : item.type === 'text' ? item.text : ''
  })
  return lines.join('\n')
}

/** This text in the output's place. An error stays an error. */
export function withOnlyText(output: Output, value: string): Output {
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value }
}

/** Replaces each file, those in tools' results included, from the last to the first. */
export function mapFiles(messages: ModelMessage[], map: (file: FilePart) => FilePart | TextPart): ModelMessage[] {
  const backwards = <T>(list: T[], each: (item: T) => T): T[] => list.toReversed().map(each).reverse()
  const mapPart = <P extends Part | ResultItem>(part: P): P => {
    const file = asFile(part)
    const mapped = file && map(file)
    if (mapped) return mapped === file ? part : (mapped as P)
    if (part.type !== 'tool-result' || part.output.type !== 'content') return part
    return { ...part, output: { ...part.output, value: backwards(part.output.value, mapPart) } }
  }
  return backwards(messages, (message) =>
    typeof message.content === 'string'
      ? message
      : ({ ...message, content: backwards<Part>(message.content, mapPart) } as ModelMessage),
  )
}

/** Stands for a file that the model does not get. */
export function nameOnly({ filename, mediaType }: FilePart): TextPart {
  return textPart(forModel.notShownNow({ name: filename }, mediaType))
}
