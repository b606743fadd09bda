import { stripVTControlCharacters } from 'node:util'
import { z } from 'zod'

export const replySchema = z.looseObject({
  type: z.string(),
  text: z.string().nullish(),
  attachments: z
    .array(z.looseObject({ contentType: z.string(), name: z.string().nullish(), content: z.unknown() }))
    .nullish(),
  entities: z.array(z.unknown()).nullish(),
})
export type Reply = z.infer<typeof replySchema>

const citing = z.object({
  citation: z.array(
    z.object({ position: z.number(), appearance: z.object({ name: z.string(), url: z.string().optional() }) }),
  ),
})

/** A button of an Adaptive Card. */
export interface CardAction {
  type: 'Action.Execute' | 'Action.Submit'
  title: string
  verb?: string
  data?: unknown
}

export interface CardInput {
  id: string
  value?: string
  /** Its label, with what it takes. */
  question: string
}

interface Rendered {
  lines: string[]
  actions: CardAction[]
  inputs: CardInput[]
}

/** Text from a model or a tool must not move the cursor, retitle the window or hide what is being approved. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text.replace(/\r\n/g, '\n')).replace(
    /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
    '\uFFFD',
  )

/** A reply as lines of plain text, and the buttons that it offers. */
export function render({ text, attachments, entities }: Reply): Rendered {
  const rendered: Rendered = { lines: text ? text.split('\n') : [], actions: [], inputs: [] }
  for (const { position, appearance } of entities?.flatMap((one) => citing.safeParse(one).data?.citation ?? []) ?? []) {
    rendered.lines.push(`[${position}] ${[appearance.name, appearance.url].filter(Boolean).join(', ')}`)
  }
  for (const { contentType, name, content } of attachments ?? []) {
    const card: Rendered = { ...rendered, lines: [] }
    collect(content, card)
    const lines = card.lines.length > 0 ? card.lines.flatMap((line) => line.split('\n')) : [name ?? contentType]
    rendered.lines.push(...lines.map((line) => `| ${line}`))
  }
  return rendered
}

const inputSchema = z.object({
  type: z.string().startsWith('Input.'),
  id: z.string(),
  label: z.string().optional(),
  value: z.coerce.string().optional(),
  choices: z.array(z.object({ value: z.string() })).optional(),
})

const HINTS: Record<string, string> = {
  'Input.Number': 'a number',
  'Input.Date': 'year-month-day',
  'Input.Toggle': 'yes or no',
}

function inputOf({ type, id, label = id, value, choices }: z.infer<typeof inputSchema>): CardInput {
  const hint = choices?.map((choice) => choice.value).join(', ') ?? HINTS[type]
  return { id, value, question: `${label}${hint ? ` (${hint})` : ''}${value ? `, now ${value}` : ''}` }
}

/** A card leaves it to the client to write a date or a time in its reader's zone and language. */
const withTimes = (text: string): string =>
  text.replace(/\{\{(DATE|TIME)\(([\d:TZ.+-]+)(?:, *\w+)?\)\}\}/g, (_macro, part, time: string) =>
    part === 'DATE' ? new Date(time).toLocaleDateString() : new Date(time).toLocaleTimeString(),
  )

function collect(node: unknown, card: Rendered): void {
  if (typeof node !== 'object' || node === null) return
  const { type, text, title, value, url } = node as Record<string, unknown>
  if (type === 'Action.Execute' || type === 'Action.Submit') {
    return void card.actions.push({ ...(node as CardAction), title: typeof title === 'string' ? title : 'Submit' })
  }
  const input = inputSchema.transform(inputOf).safeParse(node).data
  if (input) {
    card.inputs.push(input)
    return void card.lines.push(`[${input.id}] ${input.question}`)
  }
  const parts = [title, value ?? url].filter((part) => typeof part === 'string')
  if (parts.length > 0) card.lines.push(parts.join(': '))
  if (typeof text === 'string') card.lines.push(type === 'TextBlock' ? withTimes(text) : text)
  for (const [field, child] of Object.entries(node))
    if (field !== 'fallback' && field !== 'refresh') collect(child, card)
}
