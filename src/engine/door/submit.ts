// The start of a turn: one commit, a wake-up, and as much of the work as the request has time for.
import { takeIfFree, type RunDeadline } from '../../protocol/advance'
import { findAsk } from '../../protocol/children/parent'
import { inOrder, type TurnChange } from '../../protocol/draft'
import { isGuest } from '../../protocol/inputs/address'
import { acceptSubmission, type ChildRequest } from '../../protocol/inputs/submission'
import { findCall, openCall } from '../../record/calls'
import { listAsTask, listUnderOwner } from '../../record/indexes/index-writes'
import { readLog } from '../../record/logs/segment-log'
import { inputKey } from '../../record/names'
import type { Thread } from '../../record/thread'
import { dueAt } from '../../record/work'
import { requestRoom } from '../../room'
import { noteAliases } from '../../threads/people/aliases'
import { withTrueTypes } from '../files/given-files'
import { LeasedRun } from '../run/leased-run'
import { commit, type Services } from '../services'
import { currentTraceparent, inSpan } from '../telemetry'
import { within } from '../time-limit'
import { ensureWakeUps, guardRun } from '../wake-ups'
import { packContent } from './content'
import type { Receipt, Submission, SubmitOptions } from './door'

/** `opening` comes first in the same commit, and makes or checks the task that the input is for. */
export async function submit(
  services: Services,
  submission: Submission,
  options: SubmitOptions,
  opening?: TurnChange<unknown>,
): Promise<Receipt> {
  const { agent, clock, ids, records } = services
  const { threadId, user } = submission
  const key = inputKey(submission.id ?? ids.next(32))
  const until = clock.now() + options.runForMs
  const waits = options.caller === 'waits'
  const deadline: RunDeadline = { until, inRequest: true, waitsFor: waits ? key : undefined }
  const { body, files, bytes } = packContent(
    submission.body.messages ? await withTrueTypes(submission.body) : submission.body,
  )
  services.controls.meter.prepare(user)

  // A streamed answer outlasts its request's handler, and its input stays in memory for as long as the work does.
  requestRoom.take(bytes)
  const accepting = inSpan('accept', { 'turnkeep.thread_id': threadId }, async () => {
    const arrival = {
      fields: { key, deadline: waits ? until : undefined, traceparent: currentTraceparent() },
      files,
      // A task's input never interrupts, because stopping the turn would cancel the task.
      interrupts: agent.whenBusy === 'interrupt' && !opening,
      childRequests: submission.decisions && (await readChildRequests(services, submission)),
    }
    const started = await commitAndRun<{ ordinal?: number }>(
      services,
      threadId,
      deadline,
      inOrder(opening, (draft) => acceptSubmission(draft, { ...submission, body }, arrival)),
    )
    const { thread } = started
    await Promise.all([listUnderOwner(records.storage, thread), listAsTask(records.storage, thread)])
    if (isGuest(thread.head, user)) await noteAliases(records.storage, user, thread.head.chat.conversation?.channelId)
    return started
  })
  const worked = accepting
    .then(({ working }) => within(clock, until - clock.now(), working))
    .catch(() => undefined)
    .finally(() => requestRoom.giveBack(bytes))

  const { value, thread } = await accepting
  // Unless the caller will watch the turn, its request stays open until the run ends or time is up.
  if (!options.caller) await worked
  const duplicate = value.ordinal === undefined
  const fromTurn = duplicate ? 0 : thread.head.journal.lastTurn
  return { threadId, input: key, duplicate, worked, ...(waits && { waits: { until, fromTurn } }) }
}

/** A caller answers a sub-agent's request through the parent, whose commit may not read the child. */
async function readChildRequests({ records }: Services, { threadId, decisions }: Submission): Promise<ChildRequest[]> {
  const known = records.cached(threadId)?.head
  const ids = (decisions ?? []).flatMap(({ executionId: id }) => (known && openCall(known, id) ? [] : id))
  if (ids.length === 0) return []
  const { head } = await records.read(threadId)
  const asks = ids.flatMap((id) => findAsk(head, id)?.ask ?? [])
  return Promise.all(
    asks.map((ask) =>
      records.view(ask.threadId, async (child) => ({ ...child, asked: await findCall(child, ask.executionId) })),
    ),
  )
}

/**
 * Commits a request's change, and takes the thread in the same write if it is free, so that no queue stands between
 * the request and the work. It resolves when the commit and a wake-up both stand. `working` ends when this request's
 * own run does, and never rejects.
 */
export async function commitAndRun<T extends object>(
  services: Services,
  threadId: string,
  deadline: RunDeadline,
  change: TurnChange<T & { ordinal?: number }>,
): Promise<{ value: T; thread: Thread; working: Promise<void> }> {
  const { agent, clock, ids } = services
  const token = ids.next(12)
  const knownRevision = services.records.cached(threadId)?.head.version.revision
  if (clock.now() < deadline.until) services.controls.prepare()

  // An instance that did not run the thread's last turn loads what the model needs while its commit is on the way.
  const prepareForModel = ({ head, items }: Thread): void => {
    if (head.version.revision === knownRevision || agent.onMessage) return
    if (!agent.hosted) services.loadModel()
    readLog(items, head.history.log).catch(() => undefined)
  }
  const { value, thread } = await commit(services, threadId, (draft) =>
    takeIfFree(draft, change, { token, deadline, onTaking: prepareForModel }),
  )

  const run = value.taken ? new LeasedRun(services, token, deadline, thread) : undefined
  const working = run?.work(value.first) ?? Promise.resolve()
  // A repeated request sends a wake-up too, because its first delivery may have died just after the commit.
  const input = value.changed.ordinal
  if (!run) await ensureWakeUps(services, thread, { known: [], input })
  else if (dueAt(thread.head) !== undefined) await guardRun(run, working, input)
  return { value: value.changed, thread, working }
}
