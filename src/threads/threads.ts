import {
  addCheckpoint,
  assertRestorable,
  checkpointHistory,
  checkpointInfo,
  deleteCheckpoint,
  deleteState,
  displayState,
  findCheckpoint,
  keepState,
  readCheckpoints,
  restore,
  restoreCheckpoint,
} from '../record/checkpoints'
import { unpackMessage } from '../record/codec'
import { ThreadError } from '../record/errors'
import { executionView, readExecutions, viewExecution } from '../record/executions'
import { exists, type Conversation } from '../record/head'
import { appendMessages } from '../record/history'
import { commitAndIndex } from '../record/index-writes'
import { readEvents, readTurns } from '../record/journal'
import { HEADS } from '../record/names'
import type { Records } from '../record/records'
import { walkLog, type SpanFilter } from '../record/segment-log'
import { isoTime, markActive } from '../record/thread'
import type * as Model from '../record/views'
import type { Page, PageOptions } from '../record/views'
import { StorageServiceError } from '../storage/errors'
import { findThreads, threadIdOfHead, threadsNeedingAttention, type ThreadFilter } from './directory'
import { eraseThread, keysUnder } from './erase'
import { exportThread } from './export'
import { mapPage, numberCursor, PAGE_SIZE, pageByTurn } from './paging'
import { concernsOf, summaryOf } from './summary'

export type DatedMessageView = Model.Message & { position: number; time: string }

export interface CheckResult {
  threadId: string
  checkpointId?: string
  problem?: string
  hasOpenCalls?: boolean
}

/** Threads as an operator sees them. An unknown or erased thread reads as empty. */
export class Threads {
  constructor(
    private readonly records: Records,
    private readonly types: Model.StateTypes,
  ) {}

  get(id: string): Promise<Model.ThreadSummary | undefined> {
    return this.records.view(id, (thread) => (exists(thread.head) ? summaryOf(thread) : undefined))
  }

  /** The most recently active first. */
  async list(filter: ThreadFilter = {}): Promise<Page<Model.ThreadSummary>> {
    const page = await findThreads(this.records, filter)
    return { ...page, items: page.items.map(summaryOf) }
  }

  async attention(
    options: PageOptions = {},
  ): Promise<Page<{ thread: Model.ThreadSummary; concerns: Model.Concern[] }>> {
    return mapPage(await threadsNeedingAttention(this.records, options), async (thread) => ({
      thread: summaryOf(thread),
      concerns: await concernsOf(thread),
    }))
  }

  concerns(id: string): Promise<Model.Concern[]> {
    return this.records.view(id, concernsOf)
  }

  messages(
    id: string,
    { limit = PAGE_SIZE, cursor, order = 'asc' }: PageOptions = {},
  ): Promise<Page<DatedMessageView>> {
    return this.records.view(id, async ({ head, items }) => {
      const start = numberCursor(cursor)
      // Positions have no gaps within an edition.
      const wants: SpanFilter = ({ lastPosition, count }) =>
        start === undefined || (order === 'asc' ? lastPosition >= start : lastPosition - count < start)
      const found: DatedMessageView[] = []
      for await (const { position, at, data } of walkLog(items, head.history.log, order, wants)) {
        if (found.length === limit) return { items: found, cursor: String(position) }
        found.push({ ...unpackMessage(data), position, time: isoTime(at) })
      }
      return { items: found }
    })
  }

  turns(id: string, options: PageOptions = {}): Promise<Page<Model.JournalTurn>> {
    return this.records.view(id, (thread) => pageByTurn(thread, options, readTurns))
  }

  async turn(id: string, turn: number): Promise<Model.JournalTurn | undefined> {
    return (await this.records.view(id, (thread) => readTurns(thread, turn, turn)))[0]
  }

  executions(id: string, options: PageOptions = {}): Promise<Page<Model.ToolExecution>> {
    return this.records.view(id, async (thread) =>
      mapPage(await pageByTurn(thread, options, readExecutions), (execution) => executionView(thread, execution)),
    )
  }

  execution(id: string, executionId: string): Promise<Model.ToolExecution | undefined> {
    return this.records.view(id, (thread) => viewExecution(thread, executionId))
  }

  checkpoints(id: string, options: PageOptions = {}): Promise<Page<Model.CheckpointInfo & { state: unknown }>> {
    return this.records.view(id, async (thread) =>
      mapPage(await pageByTurn(thread, options, readCheckpoints), async (checkpoint) => ({
        ...checkpointInfo(checkpoint, this.types),
        state: await displayState(thread, checkpoint.state),
      })),
    )
  }

  deleteCheckpoint(id: string, checkpointId: string): Promise<boolean> {
    return commitAndIndex(this.records, id, (draft) => deleteCheckpoint(draft, checkpointId))
  }

  deleteState(id: string): Promise<void> {
    return commitAndIndex(this.records, id, deleteState)
  }

  /** Replays the events after a sequence number, then follows them until the signal or an erasure. */
  async *follow(id: string, after: number, signal: AbortSignal): AsyncGenerator<Model.Envelope> {
    let generation: number | undefined
    for await (const thread of this.records.watch(id, signal)) {
      const { head } = thread
      if (!exists(head) || (generation ??= head.life.generation) !== head.life.generation) return
      if (head.journal.sequence <= after) continue
      yield* await readEvents(thread, after)
      after = head.journal.sequence
    }
  }

  export(id: string): Promise<object | undefined> {
    return this.records.view(id, (thread) => (exists(thread.head) ? exportThread(thread, this.types) : undefined))
  }

  erase(id: string): Promise<boolean> {
    return eraseThread(this.records, id)
  }

  /** Makes a thread with its own copy of a turn's history and state, unless it has been made before. */
  async branch(fromId: string, turn: number, toId: string, conversation: Conversation): Promise<void> {
    const { history, state } = await this.records.view(fromId, async (thread) => {
      const checkpoint = await findCheckpoint(thread, String(turn))
      if (!checkpoint) {
        throw new ThreadError('checkpoint_not_found', `The checkpoint of turn ${turn} has expired or was deleted.`)
      }
      assertRestorable(checkpoint.state, `Checkpoint ${turn}`, this.types)
      const text = checkpoint.state && (await thread.items.payloadText(checkpoint.state.encoded))
      return {
        history: await checkpointHistory(thread, checkpoint),
        state: text === undefined ? undefined : { text, types: checkpoint.state?.types ?? [] },
      }
    })
    await commitAndIndex(this.records, toId, (draft) => {
      const { head } = draft
      if (head.version.revision > 0) return
      markActive(draft)
      head.chat.conversation = conversation
      head.index.oldestAt = history.reduce((oldest, { at }) => Math.min(oldest, at), head.index.oldestAt)
      appendMessages(draft, history)
      addCheckpoint(draft, state && keepState(draft, state), 0)
    })
  }

  /** Restores the state of every thread, and says where that fails. It changes nothing. */
  async *check(): AsyncGenerator<CheckResult> {
    for await (const keys of keysUnder(this.records.storage, HEADS)) {
      const results = await Promise.all(keys.map((key) => this.#check(threadIdOfHead(key))))
      yield* results.filter((result) => result !== undefined)
    }
  }

  async #check(threadId: string): Promise<CheckResult | undefined> {
    let checkpointId: string | undefined
    try {
      return await this.records.view(threadId, async (thread) => {
        const { checkpoint, active } = thread.head
        if (!exists(thread.head)) return undefined
        checkpointId = checkpoint?.id
        await restoreCheckpoint(thread, checkpoint, this.types)
        if (active?.state) await restore(thread, active.state, `Turn ${active.turn}`, this.types)
        return { threadId, checkpointId, hasOpenCalls: thread.head.ledger.open.length > 0 }
      })
    } catch (error) {
      if (error instanceof StorageServiceError) throw error
      return { threadId, checkpointId, problem: error instanceof Error ? error.message : String(error) }
    }
  }
}
