import { errorCode } from '../errors'
import { decide } from '../protocol/calls/approvals'
import { completeOperation, operationNotFound, resolve } from '../protocol/calls/resolutions'
import { giveUpChild } from '../protocol/children/parent'
import { updateAddress } from '../protocol/inputs/address'
import { settleReply } from '../protocol/replies/outbox'
import { settleAfterTurn } from '../protocol/turns/after-turn'
import { stopTurn } from '../protocol/turns/stop'
import { typesLacking } from '../protocol/turns/turn-state'
import { settleUnanswered } from '../protocol/turns/unanswered'
import { executionView, parseOperationId } from '../record/executions'
import { liftHold } from '../record/work'
import { cleanUp } from '../threads/cleanup/cleanup'
import { findByOperationId } from '../threads/operation-claims'
import { Threads } from '../threads/threads'
import { signedIn } from './children/thread-messages'
import type { Engine } from './engine-api'
import { whileHeld } from './files/given-files'
import { accept, keyFor } from './intake/accept'
import { ask } from './intake/ask'
import { takeDecision } from './intake/decision'
import { exchangesOf, givenTo } from './intake/exchanges'
import { follow } from './intake/follow'
import { commitAndWake, wakeLater } from './intake/outside-commit'
import { progressOf } from './intake/progress'
import { rateMessage } from './intake/rate'
import { Worker } from './intake/worker'
import type { EngineOptions } from './ports'
import { createServices } from './services'
import { tick } from './tick'
import { within } from './time-limit'

export function createEngine(options: EngineOptions): Engine {
  const services = createServices(options)
  const { records, clock, log } = services

  const worker = new Worker(services)

  return {
    threads: new Threads(
      records,
      ({ head }) => services.of(head).types,
      (link) => commitAndWake(services, link.threadId, (draft) => giveUpChild(draft, link)),
    ),
    controls: services.controls,

    submit: (submission, { runForMs, onAccepted }) =>
      whileHeld(submission.body, async () => {
        const until = clock.now() + runForMs
        const key = keyFor(services, submission)
        const { receipt, working } = await accept(services, submission, { key, until, waits: false })
        onAccepted?.(receipt)
        await within(clock, until - clock.now(), working)
        return receipt
      }),

    ask: (submission, askOptions) => whileHeld(submission.body, () => ask(services, submission, askOptions)),

    progress: (threadId, key) => records.view(threadId, (thread) => progressOf(thread, key)),

    followProgress: (threadId, input, signal) => follow(services, threadId, input, signal),

    exchanges: (threadId, range) => records.view(threadId, (thread) => exchangesOf(thread, range)),

    given: (threadId, key, turn) => records.view(threadId, (thread) => givenTo(thread, key, turn)),

    wakeLater: (threadId) => wakeLater(services, threadId),

    async stop(threadId, { turn, key, by = 'user' } = {}) {
      // Settled before the commit, which may be made again on a later head, and must not then hit the next turn.
      const target =
        key === undefined ? { turn: turn ?? (await records.read(threadId)).head.active?.turn ?? 0 } : { key }
      return commitAndWake(services, threadId, (draft) => stopTurn(draft, target, by))
    },

    decide: (threadId, executionId, approved, by, { runForMs } = { runForMs: 0 }) =>
      takeDecision(services, threadId, runForMs, (draft) => decide(draft, executionId, approved, by)),

    rate: (threadId, messageId, rating, withinMs) => rateMessage(services, threadId, messageId, { rating, withinMs }),

    async completeOperation(operationId, outcome) {
      const derived = parseOperationId(operationId)
      const found = derived ? { ...derived, id: derived.executionId } : await findByOperationId(records, operationId)
      if (!found) throw operationNotFound()
      return commitAndWake(services, found.threadId, async (draft) => {
        const { changed, execution } = await completeOperation(draft, found.id, outcome)
        return { changed, execution: await executionView(draft, execution) }
      })
    },

    resolve: (threadId, executionId, resolution) =>
      commitAndWake(services, threadId, async (draft) =>
        executionView(draft, await resolve(draft, executionId, resolution)),
      ),

    signedIn: (threadId, userId, connection) => signedIn(services, threadId, userId, connection),

    updateAddress: (threadId, conversation, address) =>
      commitAndWake(services, threadId, (draft) => updateAddress(draft, conversation, address)),

    settleReply: (threadId, replyId, action) =>
      commitAndWake(services, threadId, (draft) => settleReply(draft, replyId, action)),

    settleAfterTurn: (threadId, turn, action) =>
      commitAndWake(services, threadId, (draft) => settleAfterTurn(draft, turn, action)),

    settleUnanswered: (threadId, turn, action) =>
      commitAndWake(services, threadId, (draft) => settleUnanswered(draft, turn, action)),

    resume: (threadId) =>
      commitAndWake(services, threadId, ({ head }) => {
        if (typesLacking(head, services.of(head).types).length === 0) liftHold(head, 'missingTypes')
      }),

    wake: (message) => worker.wake(message),

    tick: ({ signal } = {}) => tick(services, signal),

    cleanup: ({ signal, dryRun } = {}) =>
      cleanUp(records, {
        ...{ signal, dryRun },
        journalRetentionDays: options.journalRetentionDays,
        threadRetentionDays: options.threadRetentionDays,
        onFailure: (threadId, error) => log('error', 'cleanup.failed', { threadId, error: errorCode(error) }),
      }),
  }
}
