import type { ActiveTurn } from '../record/head'
import type { Draft } from '../record/thread'

/** What the rules need to know of this build. It is data alone, since no user code runs within a commit. */
export interface Rules {
  version?: string
  /** Its keys are the names of the types that state may hold. */
  types: object
  commands: string[]
  /** The agent is a hosted bot, which keeps no history. */
  hosted: boolean
  hasBeforeTurn: boolean
  /** This agent, or the one at the top, has `beforeReply`. */
  hasBeforeReply?: boolean
  hasAfterTurn: boolean
  /** An agent of the app has `beforeTool` or `memory`. */
  keepsOrigins?: boolean
  /** The names of the tools that `memory` adds. */
  memoryTools?: string[]
  /** Whether `/api/requests` is served, and to whom. */
  requestsRoute?: 'signedIn' | 'local'
  /** The channel shows the asker a card with which to withdraw a request that others decide. */
  offersWithdrawal?: boolean
  /** The thread is that of a sub-agent which this build does not have. */
  lacksAgent?: boolean
  /** The names of its tools, and of the toolsets whose tools begin with theirs. */
  tools: string[]
  toolsets: string[]
  subAgents: string[]
  /** When this instance began. */
  startedAt: number
  controls: {
    /** Undefined if this instance must read the controls before it can say. */
    readonly paused: boolean | undefined
    toolTimes: { slowest(tool: string): number | undefined }
  }
  contextTokens: number
  leaseMs: number
}

export const REPORT_LEVELS = {
  audit: 'info',
  'turn.finished': 'info',
  'turn.rated': 'info',
  'turn.failed': 'error',
  'turn.takeover': 'warn',
  'input.late': 'warn',
  'hold.begun': 'info',
  'hold.prolonged': 'info',
  'hold.long': 'warn',
  'thread.blocked': 'error',
  'execution.unknown': 'error',
  'operation.overdue': 'warn',
  'reply.undelivered': 'error',
  'schedule.skipped': 'warn',
  'task.ended': 'info',
  'task.failed': 'error',
  'task.stuck': 'error',
} as const

export type Report = [event: keyof typeof REPORT_LEVELS, fields: Record<string, unknown>]

export interface TurnDraft extends Draft {
  rules: Rules
  /** The ids of the calls that have passed the gate in this commit. */
  cleared?: string[]
  /** Logged and counted only if the commit lands, and once, however often the change runs. */
  report(...report: Report): void
}

export type TurnChange<T> = (draft: TurnDraft) => T | Promise<T>

/** Makes several changes in one commit, and gives what the last one gives. */
export function inOrder<T>(...changes: [...(TurnChange<unknown> | undefined)[], TurnChange<T>]): TurnChange<T> {
  return async (draft) => {
    let value: unknown
    for (const change of changes) if (change) value = await change(draft)
    return value as T
  }
}

export function activeTurn({ head }: Pick<TurnDraft, 'head'>): ActiveTurn {
  if (!head.active) throw new Error('No turn is running.')
  return head.active
}
