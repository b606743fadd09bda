import { pMapIterable } from 'p-map'
import { readExecutions } from '../record/calls'
import { executionView } from '../record/executions'
import { base64Of, filesOf, hasPlaces, loadMessage } from '../record/files'
import type {
  Input,
  OutboxFields,
  SegmentLog,
  StoredCheckpoint,
  StoredFile,
  StoredMessage,
  StoredState,
} from '../record/head'
import { readStoredTurns, turnView, walkRecords, type RecordOf } from '../record/logs/journal'
import { spanOf, walkLog } from '../record/logs/segment-log'
import { checkpointInfo, displayState } from '../record/state/checkpoints'
import { displayable } from '../record/state/codec'
import { isoTime, type Thread } from '../record/thread'
import type { StateTypes } from '../record/views'
import { jsonArray, jsonEntries, jsonLater, jsonObject, jsonOf, type JsonText } from './json-text'
import { byTurn, LARGE_READS_AT_ONCE } from './paging'
import type { Setups } from './setups'
import { summaryOf } from './summary'
import { wholeTask } from './tasks'

/** The shape of an export, which is not that of what is stored. */
const EXPORT_FORMAT = 1

/** Everything held about a thread. It is read as the text is taken. */
export function exportThread(
  thread: Thread,
  types: StateTypes,
  setups: Setups,
  children?: AsyncIterable<JsonText>,
): JsonText {
  const { head, items } = thread
  // As text, what is loaded ahead takes the least memory.
  const each = <T>(source: Iterable<T> | AsyncIterable<T>, view: (item: T) => Promise<unknown>): JsonText =>
    jsonArray(pMapIterable(source, async (item) => jsonOf(await view(item)), { concurrency: LARGE_READS_AT_ONCE }))
  const files = async (stored: StoredFile[] = []): Promise<object[] | undefined> => {
    const view = async (file: StoredFile): Promise<object> => ({
      ...file,
      hash: undefined,
      data: undefined,
      sharedAt: undefined,
      base64: await base64Of(items, file),
    })
    return stored.length > 0 ? Promise.all(stored.map(view)) : undefined
  }
  const messages = (log: SegmentLog<StoredMessage>): JsonText =>
    each(walkLog(items, log, 'asc'), async ({ at, data }) => ({
      ...(displayable(await loadMessage(items, data)) as object),
      time: isoTime(at),
      files: hasPlaces(data) ? undefined : await files(filesOf(data)),
    }))
  const state = (stored: StoredState | undefined): JsonText => jsonLater(() => displayState(thread, stored))
  const input = async ({ kind, at, user, body, files: taken }: Input): Promise<object> => ({
    ...{ kind, user, time: isoTime(at) },
    ...(await items.load(body)),
    files: await files(taken),
  })
  const unsent = async ({ turn, at, replies }: OutboxFields): Promise<object> => ({
    ...{ turn, time: isoTime(at) },
    replies: await items.load(replies),
  })

  // Each is filled by one part of the export, for a later part.
  const editions = new Map<number, SegmentLog<StoredMessage>>()
  const setupIds = new Set<string>()

  async function* earlierHistories(): AsyncGenerator<JsonText> {
    for await (const { data } of walkRecords(thread, 'history')) editions.set(data.edition, data.messages)
    if (head.checkpoint?.replaced) editions.set(head.checkpoint.edition, head.checkpoint.replaced)
    for (const log of editions.values()) yield messages(log)
  }
  /** A checkpoint's history is the first `length` of `messages`, or of the one of `earlierHistories` at that index. */
  function historyOf({ edition, position }: StoredCheckpoint): { earlier?: number; length: number } | undefined {
    const isCurrent = edition === head.history.edition
    const log = isCurrent ? head.history.log : editions.get(edition)
    if (!log) return undefined
    const { count, lastPosition } = spanOf(log)
    const length = Math.max(0, count - Math.max(0, lastPosition - position))
    return { earlier: isCurrent ? undefined : [...editions.keys()].indexOf(edition), length }
  }
  async function* usedSetups(): AsyncGenerator<[string, unknown]> {
    for (const id of setupIds) yield [id, await setups.read(id)]
  }
  async function* checkpoints(): AsyncGenerator<StoredCheckpoint> {
    for await (const { data } of walkRecords(thread, 'checkpoint')) yield data.checkpoint
    if (head.checkpoint) yield head.checkpoint
  }
  async function* answered(): AsyncGenerator<RecordOf<'turn'>> {
    for await (const record of walkRecords(thread, 'turn')) if (record.data.answer) yield record
  }

  const { active } = head
  return jsonObject({
    format: EXPORT_FORMAT,
    thread: summaryOf(thread),
    task: head.task && jsonLater(() => wholeTask(thread)),
    address: head.chat.address,
    messages: messages(head.history.log),
    earlierHistories: jsonArray(earlierHistories()),
    state: state(head.checkpoint?.state),
    checkpoints: each(checkpoints(), async (checkpoint) => ({
      ...checkpointInfo(checkpoint, types),
      history: historyOf(checkpoint),
      state: await displayState(thread, checkpoint.state),
    })),
    turns: each(byTurn(thread, readStoredTurns), (stored) => {
      if (stored.provenance?.setup) setupIds.add(stored.provenance.setup)
      return turnView(thread, stored)
    }),
    setups: jsonEntries(usedSetups()),
    answers: each(answered(), async ({ turn, data }) => ({
      turn,
      ...(data.answer && (await items.load(data.answer))),
    })),
    sentFiles: each(walkRecords(thread, 'file'), async ({ turn, data }) => ({
      turn,
      ...(await files([data.file]))?.[0],
    })),
    executions: each(byTurn(thread, readExecutions), (execution) => executionView(thread, execution)),
    runningTurn:
      active &&
      jsonObject({
        turn: active.turn,
        input: jsonLater(() => input(active.input)),
        messages: messages(active.messages),
        state: active.state && state(active.state),
      }),
    waitingInputs: each(head.inbox.waiting, input),
    reminders: each(head.inbox.reminders, input),
    children: children && jsonArray(children),
    unsentReplies: each([...head.outbox.undelivered, ...head.outbox.unsent], unsent),
  })
}
