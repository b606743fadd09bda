// What a replay reads of a thread's export. Earlier releases wrote fewer of these fields.
import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import type { StoredFile } from '../../record/head'
import type { JournalTurn, Message, StateTypes, ThreadSummary, ToolExecution } from '../../record/views'
import type { AgentSetup } from '../../threads/setups'

export type ExportedMessage = Message & { time: string; files?: (Omit<StoredFile, 'data'> & { base64: string })[] }

export interface ExportedCheckpoint {
  id: string
  turn: number
  state?: unknown
  history?: { earlier?: number; length: number }
}

export interface ThreadExport {
  format: 1
  thread: Pick<ThreadSummary, 'id' | 'isGroup' | 'user' | 'parent'>
  messages: ExportedMessage[]
  earlierHistories?: ExportedMessage[][]
  checkpoints: ExportedCheckpoint[]
  turns: JournalTurn[]
  executions: ToolExecution[]
  answers?: { turn: number; meta?: { instructions?: string | null } }[]
  setups?: Record<string, AgentSetup>
  children?: ThreadExport[]
}

const messages = z.array(z.object({ role: z.string(), time: z.string() }))
const events = z.array(z.object({ time: z.string(), event: z.object({ type: z.string() }) }))
const shape = z.object({
  format: z.literal(1),
  thread: z.object({ id: z.string() }),
  messages,
  earlierHistories: z.array(messages).optional(),
  checkpoints: z.array(z.object({ id: z.string(), turn: z.number() })),
  turns: z.array(z.object({ turn: z.number(), events })),
  executions: z.array(z.object({ turn: z.number(), toolName: z.string() })),
  children: z.array(z.unknown()).optional(),
})

export function asThreadExport(value: unknown, name = 'This'): ThreadExport {
  const [issue] = shape.safeParse(value).error?.issues ?? []
  if (!issue) return value as ThreadExport
  const why = `${issue.path.join('.') || 'the whole'}: ${issue.message}`
  throw new TurnkeepError('invalid_export', `${name} is not what GET /api/threads/{id}/export gives (${why}).`)
}

const BUILT_IN: Record<string, (value: never) => unknown> = {
  BigInt,
  Number,
  Date: (time: string) => new Date(time),
  URL: (href: string) => new URL(href),
  Map: (entries: [unknown, unknown][]) => new Map(entries),
  Set: (members: unknown[]) => new Set(members),
  Bytes: (base64: string) => Buffer.from(base64, 'base64'),
}

/** The reverse of `displayable`, which writes `{ $type, value }` for what JSON lacks. */
export function revived(shown: unknown, types: StateTypes = {}): unknown {
  if (typeof shown !== 'object' || shown === null) return shown
  if (Array.isArray(shown)) return shown.map((part) => revived(part, types))
  const fields = Object.fromEntries(Object.entries(shown).map(([key, part]) => [key, revived(part, types)]))
  const { $type: type, value } = fields as { $type: unknown; value: never }
  if (typeof type !== 'string' || Object.keys(fields).length > 2) return fields
  if (Object.hasOwn(types, type)) return types[type]?.decode(value)
  return Object.hasOwn(BUILT_IN, type) ? BUILT_IN[type]?.(value) : fields
}
