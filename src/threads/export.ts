import { checkpointInfo, displayState, readCheckpoints } from '../record/checkpoints'
import { displayable, unpackMessage } from '../record/codec'
import { executionView, readExecutions } from '../record/executions'
import { type Input, type ParcelFields, type SegmentLog, type StoredMessage } from '../record/head'
import { readRecords, readTurns } from '../record/journal'
import { readLog } from '../record/segment-log'
import { isoTime, type Thread } from '../record/thread'
import type { StateTypes } from '../record/views'
import { summaryOf } from './summary'

/** The shape of an export, which is not that of what is stored. */
const EXPORT_FORMAT = 1

const all = <T, U>(list: T[], map: (item: T) => Promise<U>): Promise<U[]> => Promise.all(list.map(map))

/** Everything held about a thread, as JSON. */
export async function exportThread(thread: Thread, types: StateTypes): Promise<object> {
  const { head, items } = thread
  const messages = async (log: SegmentLog<StoredMessage>): Promise<unknown[]> =>
    (await readLog(items, log)).map(({ at, data }) => displayable({ ...unpackMessage(data), time: isoTime(at) }))
  const input = async ({ kind, at, user, body }: Input): Promise<object> => ({
    ...{ kind, user, time: isoTime(at) },
    ...(await items.load(body)),
  })
  const parcel = async ({ turn, at, replies }: ParcelFields): Promise<object> => ({
    ...{ turn, time: isoTime(at) },
    replies: await items.load(replies),
  })

  const editions = new Map((await readRecords(thread, 'history')).map(({ data }) => [data.edition, data.messages]))
  if (head.checkpoint?.replaced) editions.set(head.checkpoint.edition, head.checkpoint.replaced)
  const answered = (await readRecords(thread, 'turn')).filter(({ data }) => data.answer)
  return {
    format: EXPORT_FORMAT,
    thread: summaryOf(thread),
    address: head.chat.address,
    messages: await messages(head.history.log),
    earlierHistories: await all([...editions.values()], messages),
    state: await displayState(thread, head.checkpoint?.state),
    checkpoints: await all(await readCheckpoints(thread), async (checkpoint) => ({
      ...checkpointInfo(checkpoint, types),
      state: await displayState(thread, checkpoint.state),
    })),
    turns: await readTurns(thread),
    answers: await all(answered, async ({ turn, data }) => ({
      turn,
      ...(data.answer && (await items.load(data.answer))),
    })),
    executions: await all(await readExecutions(thread), (execution) => executionView(thread, execution)),
    runningTurn: head.active && {
      turn: head.active.turn,
      input: await input(head.active.input),
      messages: await messages(head.active.messages),
      state: head.active.state && (await displayState(thread, head.active.state)),
    },
    waitingInputs: await all(head.inbox.waiting, input),
    reminders: await all(head.inbox.reminders, input),
    unsentReplies: await all([...head.outbox.undelivered, ...head.outbox.unsent], parcel),
  }
}
