// A caller who waits for the answer, wherever the turn runs.
import { PausedError } from '../../protocol/hold'
import { isUnderWay, withdraw } from '../../protocol/inputs/inbox'
import { stateOf } from '../../protocol/turns/turn-state'
import { ThreadError, TypeNotRegisteredError } from '../../record/errors'
import { executionsIn } from '../../record/executions'
import { hasBegun } from '../../record/logs/recent-keys'
import { missingTypes } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import { holdOf } from '../../record/work'
import type { Answer, AskOptions, Submission } from '../engine-api'
import { commit, type Services } from '../services'
import { within } from '../time-limit'
import { accept, keyFor } from './accept'
import { progressOf } from './progress'

async function refusalFor(thread: Thread, key: string, { types, controls }: Services): Promise<Error> {
  const { head } = thread
  const missing = missingTypes(stateOf(head), types)
  const holder = head.active?.state ? `Turn ${head.active.turn}` : `Checkpoint ${head.checkpoint?.id ?? 0}`
  if (missing.length > 0) return new TypeNotRegisteredError(holder, missing)
  if (isUnderWay(head, key)) {
    return new ThreadError(
      'turn_still_running',
      'The turn is still running. Send the same request again for its answer.',
    )
  }
  if (controls.paused && !(await hasBegun(thread, key))) return new PausedError()
  if (head.life.erasedAt !== undefined) return new ThreadError('thread_erased', 'The thread has been erased.')
  return (await hasBegun(thread, key))
    ? new ThreadError('answer_expired', 'This input has had its turn, and the answer is no longer kept.')
    : new ThreadError('turn_not_started', 'The thread was busy, so the input was withdrawn. Send it again.')
}

export async function ask(services: Services, submission: Submission, options: AskOptions): Promise<Answer> {
  const { clock, records, texts, types } = services
  const { threadId } = submission
  const key = keyFor(services, submission)
  const until = clock.now() + options.withinMs

  // Text may come before the input is acknowledged, or before the events that led to it have been passed on.
  let accepted = false
  let text: string | undefined
  const onText = (latest: string): void => {
    text = latest
    if (accepted) options.onText?.(latest)
  }
  // A tool that runs elsewhere is known only by its title in the head.
  const heardOf = new Set<string>()
  let lastStatus: string | undefined
  const onStatus = (status: string, executionId: string): void => {
    heardOf.add(executionId)
    if (status === lastStatus) return
    lastStatus = status
    if (accepted) options.onStatus?.(status)
  }
  let sequence = 0
  let fromTurn = 0
  const answerIn = async (thread: Thread): Promise<Answer | undefined> => {
    const progress = await progressOf(thread, key, fromTurn)
    if (!progress || progress.status === 'queued') return undefined
    for (const envelope of progress.status === 'running' ? progress.events : progress.answer.events) {
      if (envelope.sequence > sequence) options.onEvent?.(envelope)
      sequence = Math.max(sequence, envelope.sequence)
    }
    const running = progress.status === 'running' ? executionsIn(thread.head, 'inFlight') : []
    for (const { id, displayName } of running) if (displayName && !heardOf.has(id)) onStatus(displayName, id)
    return progress.status === 'finished' ? progress.answer : undefined
  }

  const stop = new AbortController()
  texts.on(`${threadId}/${key}`, onText)
  services.statuses.on(`${threadId}/${key}`, onStatus)
  try {
    const { receipt, thread: first, working } = await accept(services, submission, { key, until, waits: true })
    if (!receipt.duplicate) fromTurn = first.head.journal.lastTurn
    options.onAccepted?.(receipt)
    accepted = true
    if (text !== undefined) onText(text)
    if (lastStatus !== undefined) options.onStatus?.(lastStatus)

    void clock.sleep(until - clock.now(), stop.signal).then(() => stop.abort())
    for await (const thread of records.watch(threadId, stop.signal, records.cached(threadId) ?? first)) {
      const answer = await answerIn(thread)
      if (answer) {
        await within(clock, until - clock.now(), working)
        return answer
      }
      const blocked = holdOf(thread.head, 'missingTypes') && missingTypes(stateOf(thread.head), types).length > 0
      if (blocked || !isUnderWay(thread.head, key)) break
    }

    const { thread } = await commit(services, threadId, (draft) => withdraw(draft, (input) => input.key === key))
    const answer = await answerIn(thread)
    if (answer) return answer
    await within(clock, until - clock.now(), working)
    throw await refusalFor(thread, key, services)
  } finally {
    stop.abort()
    texts.off(`${threadId}/${key}`, onText)
    services.statuses.off(`${threadId}/${key}`, onStatus)
  }
}
