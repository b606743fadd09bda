import { pMapIterable } from 'p-map'
import { hasCode } from '../errors'
import { retryableTurns } from '../protocol/turns/unanswered'
import { openExecutions, readExecutions } from '../record/calls'
import { listBeforeFirstCommit } from '../record/commits/commit'
import type { Records } from '../record/commits/records'
import { ThreadError } from '../record/errors'
import { executionView, viewExecution } from '../record/executions'
import { loadMessage } from '../record/files'
import { exists, type Address, type Conversation, type Head } from '../record/head'
import { commitAndIndex } from '../record/indexes/index-writes'
import { readStoredTurns, readTurns, turnView, walkEvents } from '../record/logs/journal'
import { walkLog, type SpanFilter } from '../record/logs/segment-log'
import { HEADS } from '../record/names'
import {
  assertRestorable,
  checkpointInfo,
  deleteCheckpoint,
  deleteState,
  displayState,
  findCheckpoint,
  readCheckpoints,
  restore,
  restoreCheckpoint,
} from '../record/state/checkpoints'
import { displayable } from '../record/state/codec'
import { isOpenTask } from '../record/tasks'
import { isoTime, markActive, type Draft, type Thread } from '../record/thread'
import type { Page, PageOptions } from '../record/views'
import type * as Model from '../record/views'
import { Room } from '../room'
import { StorageServiceError } from '../storage/errors'
import { discardPendingState, unblock, type Unblocking } from './blockage'
import { bytesToCopy, fillBranch, readBranch } from './branch'
import { childrenOf } from './children'
import { eraseRemains, findThreads, threadsNeedingAttention, threadsOwnedBy, type ThreadFilter } from './directory'
import { eraseThread, keysUnder } from './erase'
import { exportThread } from './export'
import { listFeedback, type FeedbackFilter } from './feedback'
import { threadIdOfHead } from './finding/entries'
import type { JsonText } from './json-text'
import { jsonBytes, LARGE_READS_AT_ONCE, numberCursor, PAGE_BYTES, PAGE_SIZE, pageByTurn } from './paging'
import { setupsOf } from './setups'
import { concernsOf, summaryOf } from './summary'

type DatedMessageView = Model.Message & { position: number; time: string }

type Attention = { thread: Model.ThreadSummary; concerns: Model.Concern[] }

interface CheckResult {
  threadId: string
  checkpointId?: string
  problem?: string
  hasOpenCalls?: boolean
}

/** Threads as an operator sees them. An unknown or erased thread reads as empty. */
export class Threads {
  /** A branch holds its copies of the files until they are written. */
  readonly #branchRoom = new Room()

  constructor(
    private readonly records: Records,
    private readonly typesOf: (thread: Thread) => Model.StateTypes,
    /** Ends the call that waits for a sub-agent's or a task's thread. That takes a wake-up, which only the engine can send. */
    private readonly tellParent?: (thread: Thread) => Promise<void>,
  ) {}

  get(id: string): Promise<Model.ThreadSummary | undefined> {
    return this.records.view(id, (thread) => (exists(thread.head) ? summaryOf(thread) : undefined))
  }

  /** Where the thread's replies go. It throws if the bot was removed from that conversation. */
  async address(id: string): Promise<Address | undefined> {
    const { chat } = (await this.records.read(id)).head
    if (!chat.uninstalled) return chat.address
    throw new ThreadError('bot_uninstalled', 'The bot was removed from that conversation, so nothing is sent to it.')
  }

  /** The state of the last checkpoint. It is undefined only if there is no such thread. */
  state(id: string): Promise<Record<string, unknown> | undefined> {
    return this.records.view(id, async (thread) => {
      if (!exists(thread.head)) return undefined
      return (
        (await restoreCheckpoint<Record<string, unknown>>(thread, thread.head.checkpoint, this.typesOf(thread))) ?? {}
      )
    })
  }

  /** The most recently active first. */
  async list(filter: ThreadFilter = {}): Promise<Page<Model.ThreadSummary>> {
    const page = await findThreads(this.records, filter)
    return { ...page, items: page.items.map(summaryOf) }
  }

  async *ownedBy(userId: string): AsyncGenerator<Model.ThreadSummary> {
    for await (const thread of threadsOwnedBy(this.records, userId)) yield summaryOf(thread)
  }

  async attention(options: PageOptions = {}): Promise<Page<Attention>> {
    const page = await threadsNeedingAttention(this.records, options)
    const view = async (thread: Thread): Promise<Attention> => ({
      thread: summaryOf(thread),
      concerns: await concernsOf(thread, this.typesOf(thread)),
    })
    const items: Attention[] = []
    let bytes = 0
    for await (const item of pMapIterable(page.items, view, { concurrency: LARGE_READS_AT_ONCE })) {
      // The cursor is storage's, so only a shorter list can give one that ends sooner.
      if (bytes >= PAGE_BYTES) return this.attention({ ...options, limit: items.length })
      items.push(item)
      bytes += jsonBytes(item)
    }
    return { ...page, items }
  }

  /** Those of the most recently rated threads first. */
  feedback(filter: FeedbackFilter = {}): Promise<Page<Model.Feedback>> {
    return listFeedback(this.records, filter)
  }

  concerns(id: string): Promise<Model.Concern[]> {
    return this.records.view(id, (thread) => concernsOf(thread, this.typesOf(thread)))
  }

  /** What the task in this thread was started with. */
  taskInput(id: string): Promise<unknown> {
    return this.records.view(id, ({ head, items }) => head.task && items.load(head.task.input))
  }

  /** The turns that an operator can run again. */
  retryableTurns(id: string): Promise<number[]> {
    return this.records.view(id, retryableTurns)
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
      let bytes = 0
      for await (const { position, at, data } of walkLog(items, head.history.log, order, wants)) {
        if (found.length === limit || bytes >= PAGE_BYTES) return { items: found, cursor: String(position) }
        const message = await loadMessage(items, data)
        found.push({ ...(displayable(message) as Model.Message), position, time: isoTime(at) })
        bytes += jsonBytes(message)
      }
      return { items: found }
    })
  }

  turns(id: string, options: PageOptions = {}): Promise<Page<Model.JournalTurn>> {
    return this.records.view(id, (thread) => pageByTurn(thread, options, readStoredTurns, turnView))
  }

  async turn(id: string, turn: number): Promise<Model.JournalTurn | undefined> {
    return (await this.records.view(id, (thread) => readTurns(thread, turn, turn)))[0]
  }

  executions(id: string, options: PageOptions = {}): Promise<Page<Model.ToolExecution>> {
    return this.records.view(id, (thread) => pageByTurn(thread, options, readExecutions, executionView))
  }

  /** With `asOf`, an event's sequence number, any copy of the thread that has that event will do. */
  execution(id: string, executionId: string, asOf = Infinity): Promise<Model.ToolExecution | undefined> {
    const cached = this.records.cached(id)
    const known = cached && cached.head.journal.sequence >= asOf ? cached : undefined
    return this.records.view(id, (thread) => viewExecution(thread, executionId), known)
  }

  checkpoints(id: string, options: PageOptions = {}): Promise<Page<Model.CheckpointInfo & { state: unknown }>> {
    return this.records.view(id, (thread) =>
      pageByTurn(thread, options, readCheckpoints, async (_, checkpoint) => ({
        ...checkpointInfo(checkpoint, this.typesOf(thread)),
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

  discardPendingState(id: string): Promise<void> {
    return commitAndIndex(this.records, id, (draft) => discardPendingState(draft, this.typesOf(draft)))
  }

  unblock(id: string, how: Unblocking): Promise<void> {
    return commitAndIndex(this.records, id, (draft) => unblock(draft, this.typesOf(draft), how))
  }

  /** Replays the events after a sequence number, then follows them until the signal or an erasure. */
  async *follow(id: string, after: number, signal: AbortSignal): AsyncGenerator<Model.Envelope> {
    let generation: number | undefined
    for await (const thread of this.records.watch(id, signal)) {
      const { head } = thread
      if (!exists(head) || (generation ??= head.life.generation) !== head.life.generation) return
      if (head.journal.sequence <= after) continue
      try {
        for await (const envelope of walkEvents(thread, after)) {
          yield envelope
          after = envelope.sequence
        }
        after = head.journal.sequence
      } catch (error) {
        // The next poll goes on from the last event, or finds that the thread was erased.
        if (!(error instanceof StorageServiceError || hasCode(error, 'item_missing'))) throw error
      }
    }
  }

  /** The thread as it stands now, as JSON that is read from storage while it is taken. */
  export(id: string, when: (head: Head) => boolean = () => true): Promise<JsonText | undefined> {
    return this.records.view(id, (thread) =>
      exists(thread.head) && when(thread.head) ? this.#export(thread) : undefined,
    )
  }

  #export(thread: Thread): JsonText {
    return exportThread(
      thread,
      this.typesOf(thread),
      setupsOf(this.records),
      thread.head.children && this.#exportChildren(thread),
    )
  }

  async *#exportChildren(parent: Thread): AsyncGenerator<JsonText> {
    for await (const child of childrenOf(this.records, parent)) if (exists(child.head)) yield this.#export(child)
  }

  async erase(id: string, when: (head: Head) => boolean = () => true): Promise<boolean> {
    // The tombstone forgets the parent, so a repeat could not tell it afterwards.
    await this.records.view(id, (thread) => (when(thread.head) ? this.tellParent?.(thread) : undefined))
    return eraseThread(this.records, id, when)
  }

  eraseRemains(userId: string): Promise<void> {
    return eraseRemains(this.records, userId)
  }

  /** Makes a thread with its own copy of a turn's history and state, unless it has been made before. */
  async branch(fromId: string, turn: number, toId: string, conversation: Conversation): Promise<void> {
    // An erasure of the person that comes after the history has been read must find the copy.
    await listBeforeFirstCommit(this.records, toId, conversation.user)
    const { branch, origin } = await this.records.view(fromId, async (thread) => {
      const checkpoint = await findCheckpoint(thread, String(turn))
      if (!checkpoint) {
        throw new ThreadError('checkpoint_not_found', `The checkpoint of turn ${turn} has expired or was deleted.`)
      }
      assertRestorable(checkpoint.state, `Checkpoint ${turn}`, this.typesOf(thread))
      return { branch: await readBranch(thread, checkpoint), origin: thread.head.origin }
    })
    // From now on it must look for doubts in its branches too.
    if (!origin)
      await commitAndIndex(this.records, fromId, ({ head }) => void (exists(head) && (head.origin ??= fromId)))
    const fill = async (draft: Draft): Promise<void> => {
      const { head } = draft
      if (head.version.revision > 0) return
      markActive(draft)
      head.chat.conversation = conversation
      head.origin = origin ?? fromId
      await fillBranch(draft, branch)
    }
    await this.#branchRoom.use(bytesToCopy(branch), () => commitAndIndex(this.records, toId, fill))
  }

  /** Restores the state of every thread, and says where that fails. It changes nothing. */
  async *check(): AsyncGenerator<CheckResult> {
    for await (const keys of keysUnder(this.records.storage, HEADS)) {
      const results = pMapIterable(keys, (key) => this.#check(threadIdOfHead(key)), {
        concurrency: LARGE_READS_AT_ONCE,
      })
      for await (const result of results) if (result) yield result
    }
  }

  async #check(threadId: string): Promise<CheckResult | undefined> {
    let checkpointId: string | undefined
    try {
      return await this.records.view(threadId, async (thread) => {
        const { checkpoint, active } = thread.head
        if (!exists(thread.head)) return undefined
        checkpointId = checkpoint?.id
        await restoreCheckpoint(thread, checkpoint, this.typesOf(thread))
        if (active?.state) await restore(thread, active.state, `Turn ${active.turn}`, this.typesOf(thread))
        return {
          threadId,
          checkpointId,
          hasOpenCalls: openExecutions(thread.head).length > 0 || isOpenTask(thread.head),
        }
      })
    } catch (error) {
      if (error instanceof StorageServiceError) throw error
      return { threadId, checkpointId, problem: error instanceof Error ? error.message : String(error) }
    }
  }
}
