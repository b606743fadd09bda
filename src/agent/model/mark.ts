// Turnkeep speaks to the model in the user's role, the one role that every model takes at any point. A mark tells its
// words from everyone else's, so nobody else may write it.
import type { FilePart, ModelMessage, ToolResultPart } from 'ai'
import { contentOf, mapFiles } from './parts'

export const MARK = '[Turnkeep]'

const BRACKETED = /[[［【]([^[［【\]］】]{8,})[\]］】]/gu

/** The mark, and what a model would read as the mark, gets round brackets. */
export function withoutMark(text: string): string {
  return text.replace(BRACKETED, (whole, inner: string) => {
    const letters = inner.replace(/[\s\p{Cf}]/gu, '').normalize('NFKC')
    return letters.toLowerCase() === 'turnkeep' ? `(${inner})` : whole
  })
}

function unmarkedFile(file: FilePart): FilePart {
  const content = file.mediaType.startsWith('text/') ? contentOf(file) : undefined
  if (content === undefined) return file
  const text = (typeof content === 'string' ? Buffer.from(content, 'base64') : Buffer.from(content)).toString()
  const unmarked = withoutMark(text)
  return unmarked === text ? file : { ...file, data: Buffer.from(unmarked).toString('base64') }
}

function unmarkedOutput(output: ToolResultPart['output']): ToolResultPart['output'] {
  if (output.type === 'content') {
    const value = output.value.map((item) => (item.type === 'text' ? { ...item, text: withoutMark(item.text) } : item))
    return { ...output, value }
  }
  return JSON.parse(JSON.stringify(output), (_key, value: unknown) =>
    typeof value === 'string' ? withoutMark(value) : value,
  ) as typeof output
}

/** Tools' results and text files are data, whoever sent them. They are stored as they came. */
export function withUnmarkedData(messages: ModelMessage[]): ModelMessage[] {
  return mapFiles(messages, unmarkedFile).map((message) => {
    if (message.role !== 'tool') return message
    const content = message.content.map((part) =>
      part.type === 'tool-result' ? { ...part, output: unmarkedOutput(part.output) } : part,
    )
    return { ...message, content }
  })
}
