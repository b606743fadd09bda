// The head holds all that is live in a thread. Times are milliseconds since 1970. docs/architecture.md has the format.
import type { Call, ExternalExecution, OnceClaim } from './shapes/call'
import type { Omission, StoredCheckpoint, StoredMessage, StoredOrigin } from './shapes/checkpoint'
import type { Doubt } from './shapes/doubt'
import type { Hold, UnansweredTurn } from './shapes/hold'
import type { Address, Client, Conversation, Input, RecentKeys, StoredReminder } from './shapes/input'
import type { JournalRecord, OpenTurn, OwedTurns } from './shapes/journal'
import { emptyLog, type SegmentLog } from './shapes/log'
import type { OutboxEntry } from './shapes/outbox'
import type { ParentLink } from './shapes/sub-agent'
import type { StoredTask } from './shapes/task'
import type { ActiveTurn } from './shapes/turn'

export type * from './shapes/call'
export type * from './shapes/checkpoint'
export type * from './shapes/doubt'
export type * from './shapes/form'
export type * from './shapes/hold'
export type * from './shapes/input'
export type * from './shapes/journal'
export * from './shapes/log'
export type * from './shapes/outbox'
export type * from './shapes/reply'
export type * from './shapes/sub-agent'
export type * from './shapes/task'
export type * from './shapes/turn'

export const FORMAT = 3

export interface Head {
  format: typeof FORMAT

  version: {
    /** Counts commits. */
    revision: number
    /** The ids of the last few, so that a writer can recognise its own. */
    commits: string
  }

  life: {
    /** Rises with each erasure, and names the folder of the thread's items. */
    generation: number
    createdAt: number
    activeAt: number
    erasedAt?: number
    /** Since when a temporary thread has had nothing under way. */
    settledAt?: number
  }

  chat: {
    conversation?: Conversation
    address?: Address
    uninstalled?: boolean
    /** Newest first. `guest` is a hash of the person's id, and is absent for the chat's owner. */
    clients?: (Client & { guest?: string })[]
  }

  /** The id of the conversation's first thread. Set once the conversation has branched. */
  origin?: string
  /** Set in a sub-agent's thread. */
  parent?: ParentLink
  /** Set once it has called a sub-agent. A tombstone names the children that a worker might still try to begin. */
  children?: { unborn?: string[] }
  /** Set in a task's thread. */
  task?: StoredTask
  /** Set in a schedule's thread: the rule of its times, the next occurrence, and the last that began. */
  schedule?: { name: string; rule: string; nextAt: number; lastAt?: number }

  inbox: {
    waiting: Input[]
    reminders: StoredReminder[]
    unanswered?: UnansweredTurn[]
    /** How many inputs the thread has ever accepted, and the key of the last. */
    accepted: number
    lastSubmitted?: string
    recent: RecentKeys
  }

  /** Who works on the thread, and what will bring the next worker. */
  work: {
    lease?: { token: string; until: number }
    /** When wake-ups that are known to be in the queue are due. */
    wakeUps?: number[]
    /** The ordinal of the first input since the thread last had no work. */
    busySince?: number
    hold?: Hold
  }

  active?: ActiveTurn

  ledger: {
    /** The calls that are unsettled, or that a turn has yet to report. */
    open: Call[]
    /** The unsettled executions that were recorded through the public store. */
    external?: ExternalExecution[]
    /** How many of both the thread has ever had. */
    recorded: number
    /** Those that no open call stands for, such as about the tools that acted in an answer that was taken back. */
    doubts?: Doubt[]
    /** The claims of calls that have ended without an effect. */
    toFree?: OnceClaim[]
  }

  outbox: { unsent: OutboxEntry[]; undelivered: OutboxEntry<'undelivered'>[] }

  afterTurn?: OwedTurns

  history: {
    edition: number
    position: number
    log: SegmentLog<StoredMessage>
    /** The model's count of the last prompt, less our estimate of it. Absent while the two are close. */
    uncountedTokens?: number
    /** `beforeReply` let no summary of it through, so the next is not written until it must be. */
    summaryWithheld?: true
    omitted?: Omission[]
    /** Where its outside text came from, the running turn's included. Absent if that was not recorded. */
    origins?: StoredOrigin[]
  }

  /** The latest one, which is the thread's state. */
  checkpoint?: StoredCheckpoint

  journal: {
    lastTurn: number
    lastTurnFailed?: boolean
    /** Cleanup has removed turns up to this one. They stay finished. */
    expiredTurn?: number
    /** The time of the latest rating, and the turns between which all of them lie. */
    rated?: { at: number; first: number; last: number }
    sequence: number
    open: OpenTurn[]
    log: SegmentLog<JournalRecord>
  }

  /** What lists and cleanup find the thread by. */
  index: {
    /** The thread's place in the list by activity. */
    listedAt: number
    /** Nothing that thread retention covers is older than this. */
    oldestAt: number
    /** One entry stands for its name and its ages, until it moves in the list by activity or cleanup visits it. */
    isNew?: true
    /** Items may have been left unlinked since then. */
    unlinkedSince?: number
    entries: string[]
    owed?: { write: string[]; remove: string[] }
  }
}

export function emptyHead(now: number): Head {
  return {
    format: FORMAT,
    version: { revision: 0, commits: '' },
    life: { generation: 0, createdAt: now, activeAt: now },
    chat: {},
    inbox: { waiting: [], reminders: [], accepted: 0, recent: { latest: '' } },
    work: {},
    ledger: { open: [], recorded: 0 },
    outbox: { unsent: [], undelivered: [] },
    history: { edition: 0, position: 0, log: emptyLog() },
    journal: { lastTurn: 0, sequence: 0, open: [], log: emptyLog() },
    index: { listedAt: now, oldestAt: now, isNew: true, entries: [] },
  }
}

/** The person with whom the conversation is exported and erased. Most groups have none. */
export function ownUserOf(conversation: Conversation | undefined): Conversation['user'] {
  return conversation?.user ?? conversation?.soleMember ?? undefined
}

/** Whether the thread has been written to, and not erased since. */
export function exists({ version, life }: Head): boolean {
  return version.revision > 0 && life.erasedAt === undefined
}
