import type { LanguageModel } from 'ai'

export type ModelV4 = Extract<LanguageModel, { specificationVersion: 'v4' }>
type Call = Parameters<ModelV4['doStream']>[0]
type Message = Call['prompt'][number]
type Tool = Extract<NonNullable<Call['tools']>[number], { type: 'function' }>
type ToolResult = Extract<Extract<Message, { role: 'tool' }>['content'][number], { type: 'tool-result' }>

export type Move = { text: string } | { toolName: string; input: string }

interface Phrase {
  toolName: string
  example: string
  pattern: RegExp
  input(match: Record<string, string | undefined>, text: string): object
}

const secondsIn: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 }
const delay = /\bin (\d+|an?) ?([smhd])[a-z]*\b/i

/** What a newcomer can say to the sample agent. The first that matches wins. */
const phrases: Phrase[] = [
  {
    toolName: 'remind_me',
    example: 'remind me to stretch in 5 seconds',
    pattern: /\bremind me\b(?<what>.*)/is,
    input({ what = '' }) {
      const [, count = '10', unit = 's'] = delay.exec(what) ?? []
      const text = what
        .replace(delay, '')
        .trim()
        .replace(/^(to|about|of) /i, '')
      return { text: text || 'your reminder', inSeconds: (Number(count) || 1) * secondsIn[unit.toLowerCase()]! }
    },
  },
  {
    toolName: 'create_ticket',
    example: 'open a ticket: the printer is on fire',
    pattern: /\b(?:open|create|file|raise|log|new) (?:an? )?(?:new )?ticket\b[\s:,-]*(?:(?:for|about) )?(?<title>.*)/is,
    input: ({ title }, text) => ({ title: title || text }),
  },
  { toolName: 'list_tickets', example: 'show my tickets', pattern: /\btickets\b|\bmy ticket\b/i, input: () => ({}) },
  {
    toolName: 'grant_access',
    example: 'give me access to payroll',
    pattern: /\baccess (?:to|for) (?:the )?(?<system>[^.?!\n]+)/i,
    input: ({ system }) => ({ system }),
  },
  {
    toolName: 'order_laptop',
    example: 'order a laptop: ThinkPad X1',
    pattern: /\b(?:order|need|want|get me) (?:me )?(?:an? )?(?:new )?laptop\b[\s:,-]*(?<model>.*)/is,
    input: ({ model }) => ({ model: model || 'standard' }),
  },
]

const notice = '[Turnkeep]'
// This, like a pending result's note, is meant for the model and not for the user.
const instruction = /\nTell the user\.$/
const disclaimer = 'I am a small script, not a real model. Set MODEL_BASE_URL and MODEL_NAME to use one.'

/** Decides from the last message alone. */
export function nextMove({ prompt, tools: offered = [] }: Call): Move {
  const last = prompt.at(-1)
  if (last?.role === 'tool') {
    return { text: last.content.flatMap((part) => (part.type === 'tool-result' ? describe(part) : [])).join('\n\n') }
  }
  const text = textOf(last).trim()
  if (text.startsWith(notice)) return { text: retell(text.slice(notice.length).replace(instruction, '').trim()) }

  const tools = offered.filter((tool) => tool.type === 'function')
  // In a group the speaker's name comes first.
  const [, name = '', input = '{}'] = /^(?:[^{\n]{1,100}: )?([\w.-]+)\s*(\{.*)?$/s.exec(text) ?? []
  const named = tools.find((tool) => tool.name.toLowerCase() === name.toLowerCase())
  if (named) return { toolName: named.name, input }

  for (const phrase of phrases.filter(({ toolName }) => tools.some((tool) => tool.name === toolName))) {
    const match = phrase.pattern.exec(text.replace(/[ \t]+/g, ' '))
    if (match) return { toolName: phrase.toolName, input: JSON.stringify(phrase.input(match.groups ?? {}, text)) }
  }
  return { text: tools.length > 0 ? `${disclaimer} Try:\n${tools.map(suggestion).join('\n')}` : disclaimer }
}

/** A notice is worded for a model, so what it says of an earlier call is put the way a result is. */
function retell(text: string): string {
  const [, toolName, status, outcome] = /^Your earlier call of (\S+) with .*? is now (\w+): (.*)$/s.exec(text) ?? []
  if (!outcome) return `Update: ${text}`
  if (status === 'denied' || status === 'unknown') return `Update: ${toolName} is ${status}.`
  try {
    return `Update: ${toolName} ${status}:${block(JSON.parse(outcome))}`
  } catch {
    return `Update: ${toolName} ${status}: ${outcome}`
  }
}

function textOf(message: Message | undefined): string {
  if (typeof message?.content !== 'object') return message?.content ?? ''
  return message.content.map((part) => (part.type === 'text' ? part.text : '')).join('')
}

function suggestion({ name, inputSchema }: Tool): string {
  const sample: Record<string, unknown> = { number: 1, integer: 1, boolean: true, array: [], object: {} }
  const fields = Object.entries(inputSchema.properties ?? {}).map(([field, schema]) => {
    const { type, enum: choices } = schema as { type?: string; enum?: unknown[] }
    return [field, choices?.[0] ?? sample[String(type)] ?? 'text']
  })
  const example = phrases.find(({ toolName }) => toolName === name)?.example
  return `- ${example ?? `${name} ${JSON.stringify(Object.fromEntries(fields))}`}`
}

function describe({ toolName, output }: ToolResult): string {
  const value: unknown = 'value' in output ? output.value : output.reason
  const { status, waitingFor, operationId } = (value ?? {}) as Record<string, unknown>
  if (status === 'pending' && waitingFor === 'operation') {
    const how = `To play that system, POST {"result": "delivered"} to /api/operations/${String(operationId)}`
    return `${toolName} is waiting for an outside system. I will tell you how it ends.\n${how}`
  }
  if (status === 'pending') return `${toolName} is waiting for ${inline(waitingFor)}. I will tell you how it ends.`
  if (status === 'unknown') return `${toolName} was interrupted, and I cannot tell whether it took effect.`
  if (output.type.startsWith('error') || status === 'failed') return `${toolName} failed:${block(value)}`
  return `${toolName} is done:${block(value)}`
}

const block = (value: unknown): string => {
  if (typeof value !== 'object' || value === null) return ` ${inline(value)}`
  if (Array.isArray(value)) return value.map((item) => `\n- ${inline(item)}`).join('') || ' none'
  return Object.entries(value)
    .map(([field, item]) => (Array.isArray(item) ? `\n${field}:${block(item)}` : `\n- ${field}: ${inline(item)}`))
    .join('')
}

const inline = (value: unknown): string => {
  if (typeof value !== 'object' || value === null) return String(value ?? 'nothing')
  if (Array.isArray(value)) return value.map(inline).join(', ')
  return Object.entries(value)
    .map(([field, item]) => `${field}: ${inline(item)}`)
    .join(', ')
}
