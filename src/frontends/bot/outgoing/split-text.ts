/** Teams takes 40,000 UTF-16 units in a whole activity. The rest is room for the envelope and for escapes. */
const MAX_PART = 24_000
const MAX_PART_AS_JSON = 36_000

/** No part but the last is shorter than this, so a stream may show as much before it knows where the text splits. */
export const MIN_PART = MAX_PART / 2

const breaks = ['\n\n', '\n', '. ', '。', ' ']

/** A table's first row, and the row of dashes under it. */
const TABLE_HEADER = /^[^\n|]*\|[^\n]*\n(?=[^\n|]*\|)[ \t>|:]*-[ \t|:-]*\r?\n/gm
/** A longer header would leave a message little room for rows. */
const MAX_HEADER = MAX_PART / 6

/**
 * Splits between paragraphs if it can, else lines, sentences or words. A code block is closed and opened again, and a
 * table goes on under its header.
 */
export function splitText(text: string): string[] {
  const parts: string[] = []
  let opening = ''
  for (let rest = text; rest.trim() !== '';) {
    const next = opening + rest.slice(0, 2 * MAX_PART)
    const part = next.slice(0, cutBetweenRows(next))
    // A row that is too long to fit under its header goes without it.
    if (part.length <= opening.length) {
      opening = ''
      continue
    }
    rest = rest.slice(part.length - opening.length)
    const fence = rest.trim() === '' ? undefined : openFence(part)
    const header = part.endsWith('\n') && /^[^\n|]*\|/.test(rest) ? openTable(part) : undefined
    opening = fence ? `${fence.opening}\n` : (header ?? '')
    if (part.trim() !== '') parts.push(fence ? `${part.replace(/\n?$/, '\n')}${fence.marks}` : part)
  }
  return parts
}

/** The header of the table that the text ends in, if it does. A later row may hold only dashes too, for "none". */
function openTable(markdown: string): string | undefined {
  const rows = markdown.split(/\n[^\n|]*(?=\n)/).at(-1)
  const header = rows?.match(TABLE_HEADER)?.[0]
  return header && header.length <= MAX_HEADER ? header : undefined
}

/** As `cutOf`, but a table's header is not parted from its first row. */
function cutBetweenRows(text: string): number {
  const cut = cutOf(text)
  if (cut === text.length) return cut
  const headers = [...text.slice(0, cut + MAX_HEADER).matchAll(TABLE_HEADER)]
  const parted = headers.find(({ index, 0: header }) => index < cut && cut <= index + header.length)
  return parted && parted.index >= MIN_PART ? parted.index : cut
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
