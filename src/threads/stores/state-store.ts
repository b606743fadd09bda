import type { Records } from '../../record/commits/records'
import { loadMessages } from '../../record/files'
import { commitAndIndex } from '../../record/indexes/index-writes'
import {
  addCheckpoint,
  assertRestorable,
  checkpointHistory,
  checkpointInfo,
  deleteCheckpoint,
  deleteState,
  encodeState,
  findCheckpoint,
  keepState,
  readCheckpoints,
  restoreCheckpoint,
} from '../../record/state/checkpoints'
import { markActive } from '../../record/thread'
import type { Checkpoint, CheckpointInfo, StateTypes } from '../../record/views'

/** A thread's state, and the checkpoints that turns and saves have left. */
export class StateStore {
  /** @internal */
  constructor(
    private readonly records: Records,
    private readonly types: StateTypes,
  ) {}

  /**
   * Leaves a checkpoint. Throws `UnsavableValueError`, or `TypeNotRegisteredError` while the latest holds such a type.
   */
  async save(threadId: string, state: object): Promise<CheckpointInfo> {
    const encoded = encodeState(state, this.types)
    return commitAndIndex(this.records, threadId, (draft) => {
      const latest = draft.head.checkpoint
      assertRestorable(latest?.state, `Checkpoint ${latest?.id}`, this.types)
      markActive(draft)
      return checkpointInfo(addCheckpoint(draft, keepState(draft, encoded, latest?.state)), this.types)
    })
  }

  /** The latest state. If that cannot be restored it throws, and never gives an older one. */
  load<State = Record<string, unknown>>(threadId: string): Promise<State | undefined> {
    return this.records.view(threadId, (thread) => restoreCheckpoint<State>(thread, thread.head.checkpoint, this.types))
  }

  /** Deletes the state with all of its checkpoints. */
  delete(threadId: string): Promise<void> {
    return commitAndIndex(this.records, threadId, deleteState)
  }

  /** Oldest first. */
  async listCheckpoints(threadId: string): Promise<CheckpointInfo[]> {
    const checkpoints = await this.records.view(threadId, readCheckpoints)
    return checkpoints.map((checkpoint) => checkpointInfo(checkpoint, this.types))
  }

  loadCheckpoint<State = Record<string, unknown>>(
    threadId: string,
    id: string,
  ): Promise<Checkpoint<State> | undefined> {
    return this.records.view(threadId, async (thread) => {
      const checkpoint = await findCheckpoint(thread, id)
      if (!checkpoint) return undefined
      return {
        ...checkpointInfo(checkpoint, this.types),
        state: await restoreCheckpoint<State>(thread, checkpoint, this.types),
        history: await loadMessages(thread.items, await checkpointHistory(thread, checkpoint)),
      }
    })
  }

  /** Deleting the latest makes the one before it the thread's state. False if there was none of that id. */
  deleteCheckpoint(threadId: string, id: string): Promise<boolean> {
    return commitAndIndex(this.records, threadId, (draft) => deleteCheckpoint(draft, id))
  }
}
