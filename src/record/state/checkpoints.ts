// The latest checkpoint stands in the head and is the thread's state. Earlier ones are in the journal.
import { TypeNotRegisteredError, UnsavableValueError } from '../errors'
import {
  emptyLog,
  type EncodedState,
  type Entry,
  type SegmentLog,
  type StoredCheckpoint,
  type StoredMessage,
  type StoredState,
} from '../head'
import { replaceHistory } from '../logs/history'
import { addRecord, dropRecords, findRecord, readRecords, turnsBetween } from '../logs/journal'
import { readLog, rewriteLog, type SpanFilter } from '../logs/segment-log'
import { digest } from '../names'
import { isoTime, noteUnlinked, type Draft, type Thread } from '../thread'
import type { CheckpointInfo, StateTypes } from '../views'
import { decode, display, encode } from './codec'
import { classOf } from './savable'

export function encodeState(state: unknown, types: StateTypes): EncodedState {
  if (typeof state !== 'object' || state === null || classOf(state) !== 'Object') {
    throw new UnsavableValueError('state', 'it must be a plain object. Keep other values in its fields.')
  }
  return encode(state, 'state', types)
}

/** Gives `previous` itself if nothing changed, so that a large state is not written again. */
export function keepState(draft: Draft, { text, types }: EncodedState, previous?: StoredState): StoredState {
  const hash = digest(text, 22, 'base64url')
  if (previous?.hash === hash) return previous
  if (previous && 'item' in previous.encoded) noteUnlinked(draft)
  return { encoded: draft.items.keepText(text), hash, ...(types.length > 0 && { types }) }
}

export function missingTypes(state: StoredState | undefined, types: object): string[] {
  return (state?.types ?? []).filter((name) => !Object.hasOwn(types, name))
}

export function assertRestorable(state: StoredState | undefined, holder: string, types: StateTypes): void {
  const missing = missingTypes(state, types)
  if (missing.length > 0) throw new TypeNotRegisteredError(holder, missing)
}

export async function restore<T>({ items }: Thread, state: StoredState, holder: string, types: StateTypes): Promise<T> {
  assertRestorable(state, holder, types)
  return decode(await items.payloadText(state.encoded), holder, types) as T
}

export async function restoreCheckpoint<T>(
  thread: Thread,
  checkpoint: StoredCheckpoint | undefined,
  types: StateTypes,
): Promise<T | undefined> {
  return checkpoint?.state && restore<T>(thread, checkpoint.state, `Checkpoint ${checkpoint.id}`, types)
}

export async function displayState({ items }: Thread, state: StoredState | undefined): Promise<unknown> {
  return state ? display(await items.payloadText(state.encoded)) : {}
}

/** Without a turn, the checkpoint is a save between turns, and gets an id of its own. */
export function addCheckpoint(draft: Draft, state: StoredState | undefined, turn?: number): StoredCheckpoint {
  const { head, now } = draft
  const previous = head.checkpoint
  if (previous) {
    const { replaced, ...checkpoint } = previous
    addRecord(draft, previous.turn, { kind: 'checkpoint', checkpoint }, previous.at)
    // The record made when its history was replaced may have expired while it was still the latest.
    if (replaced) {
      addRecord(draft, previous.turn, { kind: 'history', edition: previous.edition, messages: replaced }, previous.at)
    }
  }
  const id = turn === undefined ? `${head.journal.lastTurn}.${draft.ids.next(8)}` : String(turn)
  head.checkpoint = {
    id,
    turn: turn ?? head.journal.lastTurn,
    at: now,
    state,
    edition: head.history.edition,
    position: head.history.position,
    origins: head.history.origins,
  }
  return head.checkpoint
}

export async function readCheckpoints(thread: Thread, first = 0, last = Infinity): Promise<StoredCheckpoint[]> {
  const earlier = await readRecords(thread, 'checkpoint', turnsBetween(first, last))
  const latest = thread.head.checkpoint
  return [
    ...earlier.map(({ data }) => data.checkpoint),
    ...(latest && latest.turn >= first && latest.turn <= last ? [latest] : []),
  ]
}

export async function findCheckpoint(thread: Thread, id: string): Promise<StoredCheckpoint | undefined> {
  const turn = parseInt(id, 10)
  return (await readCheckpoints(thread, turn, turn)).findLast((checkpoint) => checkpoint.id === id)
}

async function editionOf(thread: Thread, { edition }: StoredCheckpoint): Promise<SegmentLog<StoredMessage>> {
  const { head } = thread
  if (edition === head.history.edition) return head.history.log
  if (edition === head.checkpoint?.edition && head.checkpoint.replaced) return head.checkpoint.replaced
  // Only thread retention takes an edition from a checkpoint that is kept.
  return (await findRecord(thread, 'history', (record) => record.edition === edition))?.data.messages ?? emptyLog()
}

export async function checkpointHistory(thread: Thread, checkpoint: StoredCheckpoint): Promise<Entry<StoredMessage>[]> {
  const entries = await readLog(thread.items, await editionOf(thread, checkpoint))
  return entries.filter(({ position }) => position <= checkpoint.position)
}

/** Begins an edition with the checkpoint's history. It shares that history's segments, so it reads only the last. */
export async function returnHistoryTo(draft: Draft, checkpoint: StoredCheckpoint): Promise<void> {
  const { position } = checkpoint
  const isLater: SpanFilter = ({ lastPosition }) => lastPosition > position
  const log = await rewriteLog(draft.items, await editionOf(draft, checkpoint), isLater, () => undefined)
  replaceHistory(draft, [])
  Object.assign(draft.head.history, { log, position, origins: checkpoint.origins })
}

/** Deleting the latest makes the one before it the latest. */
export async function deleteCheckpoint(draft: Draft, id: string): Promise<boolean> {
  const { head } = draft
  let leaving = await findCheckpoint(draft, id)
  if (!leaving) return false
  if (leaving === head.checkpoint) {
    leaving = (await findRecord(draft, 'checkpoint', () => true))?.data.checkpoint
    const replaced = leaving && leaving.edition !== head.history.edition ? await editionOf(draft, leaving) : undefined
    head.checkpoint = leaving && { ...leaving, replaced }
    noteUnlinked(draft)
  }
  if (leaving) {
    const { id: leavingId, turn } = leaving
    const isLeaving = (record: Entry<{ kind: string; checkpoint?: StoredCheckpoint }>): boolean =>
      record.data.checkpoint?.id === leavingId
    await dropRecords(draft, isLeaving, turnsBetween(turn, turn))
  }
  return true
}

export async function deleteState(draft: Draft): Promise<void> {
  const { head } = draft
  if (head.checkpoint) noteUnlinked(draft)
  head.checkpoint = undefined
  if (head.task?.conversation) head.task.conversation.startState = undefined
  if (head.active) head.active.state = undefined
  if (head.active?.status === 'calling') head.active.patches = []
  await dropRecords(draft, ({ data }) => data.kind === 'checkpoint' || data.kind === 'history')
}

export function checkpointInfo({ id, turn, at, state }: StoredCheckpoint, types: StateTypes): CheckpointInfo {
  const missing = missingTypes(state, types)
  return { id, turn, time: isoTime(at), types: state?.types ?? [], blocked: missing.length > 0, missingTypes: missing }
}
