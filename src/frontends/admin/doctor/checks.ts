// Each check removes what it has made, and what it makes also goes by itself if this instance dies.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { hasEnded, type Turn } from '../../../engine/door/door'
import { threadIdFor } from '../../../engine/door/ids'
import { probeConversation, usesModel } from '../../../engine/probe'
import { markForTimer } from '../../../engine/wake-ups'
import type { App } from '../../../http/app'
import type { StorageV2 } from '../../../storage/contract'
import type { Finding } from './finding'

export type Verdict = Omit<Finding, 'subject'>

const RACERS = 4
const POLL_MS = 500
const NOT_TRIED = 'was not tried, because the agent is paused.'

const ok = (detail: string): Verdict => ({ status: 'ok', detail })
const fail = (detail: string, fix: string): Verdict => ({ status: 'FAIL', detail, fix })
const since = (start: number): string => `${((Date.now() - start) / 1000).toFixed(1)} s`

/** Every promise of running once rests on these conditions. */
export async function checkConditions(storage: StorageV2, waitMs: number): Promise<Verdict> {
  const key = `doctor/${randomUUID()}`
  const signal = AbortSignal.timeout(waitMs)
  const write = async (value: number, options: object) =>
    (await storage.write({ [key]: { value } }, { ...options, ttl: 600, signal })).get(key)
  const broken = (what: string): Verdict =>
    fail(
      `${what}, so a turn could run twice.`,
      'Take the app out of use. Remove any proxy or cache before storage, and give Cosmos DB one region and Strong consistency.',
    )
  try {
    const { version: expectedVersion } = await write(-1, { mode: 'createOnly' })
    if ((await write(-2, { mode: 'createOnly' })).status !== 'conflict') return broken('created one item twice')
    const race = await Promise.all(
      Array.from({ length: RACERS }, (_, racer) => write(racer, { mode: 'replace', expectedVersion })),
    )
    const winners = race.filter(({ status }) => status === 'succeeded')
    if (winners.length !== 1) return broken(`let ${winners.length} of ${RACERS} writers replace one version`)
    if ((await storage.read([key], { signal })).get(key).version !== winners[0]?.version)
      return broken('gave an old version')
    const { status } = (await storage.delete([key], { expectedVersion, signal })).get(key)
    return status === 'conditionNotMet' ? ok('honours its conditions.') : broken('deleted an item that had changed')
  } finally {
    await storage.delete([key])
  }
}

/** Gives the input to a new thread, and the last view of its turn: the one that `isEnough`, or that the time ran out on. */
async function probe(
  { engine }: App,
  input: { kind: 'message' | 'activity'; runForMs: number; waitMs: number },
  isEnough: (turn: Turn) => boolean,
): Promise<{ turn?: Turn; took: string }> {
  const conversation = probeConversation(randomUUID())
  const threadId = threadIdFor(conversation.channelId, conversation.conversationId)
  await engine.wakeLater(threadId)
  try {
    const start = Date.now()
    // With `meta`, the replies are kept for the caller, and no channel is looked for.
    const submission = { threadId, conversation, kind: input.kind, body: { text: 'Are you there?', meta: {} } }
    const receipt = await engine.submit(submission, { runForMs: input.runForMs, caller: 'watches' })
    let turn: Turn | undefined
    for await (turn of engine.watch(receipt, AbortSignal.timeout(input.waitMs))) if (isEnough(turn)) break
    return { turn, took: since(start) }
  } finally {
    await engine.threads.erase(threadId)
  }
}

export async function checkTurn(app: App, waitMs: number): Promise<Verdict> {
  if ((await app.engine.controls.get()).paused) {
    return fail(NOT_TRIED, 'Send {"paused": false} to PUT /api/controls.')
  }
  const isOver = (turn: Turn): boolean => hasEnded(turn) || turn.delay !== undefined
  const { turn, took } = await probe(app, { kind: 'message', runForMs: waitMs, waitMs }, isOver)
  const modelFix =
    'Check MODEL_BASE_URL, MODEL_NAME, the model\'s quota and the app\'s role on it. "turnkeep doctor --settings" tries them.'
  if (!turn || !hasEnded(turn)) return fail(`got no answer from the model in ${took}.`, modelFix)
  if (turn.error) return fail(`failed with ${turn.error.code}: ${turn.error.message}`, modelFix)
  if (turn.replies.length === 0) return fail('ended with no answer.', modelFix)
  return ok(
    `was answered in ${took}${usesModel(app.agent) ? '' : ', without a model, as the agent has its own handler'}.`,
  )
}

/** An activity's turn needs no model, and with no time in this request only the worker can begin it. */
export async function checkWorker(app: App, waitMs: number): Promise<Verdict> {
  if ((await app.engine.controls.get()).paused) return { status: 'note', detail: NOT_TRIED }
  const hasBegun = (turn?: Turn): boolean => turn !== undefined && turn.status !== 'queued'
  const { turn, took } = await probe(app, { kind: 'activity', runForMs: 0, waitMs }, hasBegun)
  if (hasBegun(turn)) return ok(`picked up work in ${took}.`)
  return fail(
    `picked up no work in ${took}.`,
    'Check that the function turnWorker is enabled, that host.json has "messageEncoding": "base64", and that the app ' +
      'has the role Storage Queue Data Contributor. If it is only slow to start, set ALWAYS_READY_WORKERS to 1.',
  )
}

/** It waits for the next run. An earlier one would prove nothing, since a deployment is what may stop the timers. */
export async function checkTimer({ threadStorage }: App, waitMs: number): Promise<Verdict> {
  const start = Date.now()
  // A wake-up for a thread that does not exist is dropped.
  const key = await markForTimer(threadStorage, `doctor-${randomUUID()}`)
  try {
    while (Date.now() - start < waitMs) {
      await sleep(POLL_MS)
      if ((await threadStorage.read([key])).get(key).status === 'notFound') return ok(`ran after ${since(start)}.`)
    }
    return fail(
      `is due each minute, and did not do its work in ${since(start)}.`,
      (waitMs <= 60_000 ? 'Give --wait more than a minute. ' : '') +
        'Check that the function turnkeepTick is enabled, and look for tick.failed in the log. If there is none, restart the app.',
    )
  } finally {
    await threadStorage.delete([key])
  }
}
