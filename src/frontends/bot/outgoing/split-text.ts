/** Teams takes 40,000 UTF-16 units in a whole activity. The rest is room for the envelope and for escapes. */
const MAX_PART = 24_000
const MAX_PART_AS_JSON = 36_000

/** No part but the last is shorter than this, so a stream may show as much before it knows where the text splits. */
export const MIN_PART = MAX_PART / 2

const breaks = ['\n\n', '\n', '. ', '。', ' ']

/** Splits between paragraphs if it can, else lines, sentences or words. A code block is closed and opened again. */
export function splitText(text: string): string[] {
  const parts: string[] = []
  let fence: Fence | undefined
  for (let rest = text; rest.trim() !== '';) {
    const part = (fence ? `${fence.opening}\n` : '') + rest.slice(0, cutOf(rest))
    rest = rest.slice(cutOf(rest))
    fence = rest.trim() === '' ? undefined : openFence(part)
    if (part.trim() !== '') parts.push(fence ? `${part.replace(/\n?$/, '\n')}${fence.marks}` : part)
  }
  return parts
}

/** How much of the text's start goes into one message. */
export function cutOf(text: string, limit = MAX_PART): number {
  const start = text.slice(0, limit)
  if (JSON.stringify(start).length > MAX_PART_AS_JSON) return cutOf(text, Math.floor(limit * 0.75))
  if (text.length <= limit) return text.length
  for (const mark of breaks) {
    const at = start.lastIndexOf(mark)
    if (at >= limit / 2) return at + mark.length
  }
  const character = new Intl.Segmenter().segment(text.slice(0, limit + 2)).containing(limit)
  return character?.index || limit
}

interface Fence {
  opening: string
  marks: string
}

function openFence(markdown: string): Fence | undefined {
  let open: Fence | undefined
  for (const [opening, marks = '', info] of markdown.matchAll(/^ {0,8}(`{3,20}|~{3,20})([^`\r\n]{0,80})$/gm)) {
    if (!open) open = { opening, marks }
    else if (marks.startsWith(open.marks) && info?.trim() === '') open = undefined
  }
  return open
}

/** Puts a text on one line, and within a number of UTF-16 units. */
export function clip(text: string, limit: number): string {
  const line = text.replace(/\s+/g, ' ').trim()
  return line.length <= limit ? line : `${line.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, '')}…`
}
