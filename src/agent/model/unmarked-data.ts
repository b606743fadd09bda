// Tools' results, text files and files' names are data, whoever sent them. They are stored as they came.
import type { FilePart, ModelMessage, ToolResultPart } from 'ai'
import { withoutMark } from '../../words/mark'
import { contentOf, mapFiles } from './parts'

function unmarkedFile(given: FilePart): FilePart {
  const filename = given.filename && withoutMark(given.filename)
  const file = filename === given.filename ? given : { ...given, filename }
  const content = file.mediaType.startsWith('text/') ? contentOf(file) : undefined
  if (content === undefined) return file
  const text = (typeof content === 'string' ? Buffer.from(content, 'base64') : Buffer.from(content)).toString()
  const unmarked = withoutMark(text)
  return unmarked === text ? file : { ...file, data: Buffer.from(unmarked).toString('base64') }
}

/** A tool that cuts its text to a length may leave half an emoji, for which servers refuse the whole prompt. */
const asData = (text: string): string => withoutMark(text).toWellFormed()

function unmarkedOutput(output: ToolResultPart['output']): ToolResultPart['output'] {
  if (output.type === 'content') {
    const value = output.value.map((item) => (item.type === 'text' ? { ...item, text: asData(item.text) } : item))
    return { ...output, value }
  }
  return JSON.parse(JSON.stringify(output), (_key, value: unknown) => {
    if (typeof value === 'string') return asData(value)
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [asData(key), field]))
  }) as typeof output
}

export function withUnmarkedData(messages: ModelMessage[]): ModelMessage[] {
  return mapFiles(messages, unmarkedFile).map((message) => {
    if (message.role !== 'tool') return message
    const content = message.content.map((part) =>
      part.type === 'tool-result' ? { ...part, output: unmarkedOutput(part.output) } : part,
    )
    return { ...message, content }
  })
}
