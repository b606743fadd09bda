import { errorCode } from '../errors'
import { giveUpChild } from '../protocol/children/parent'
import { updateAddress } from '../protocol/inputs/address'
import { stopTurn } from '../protocol/turns/stop'
import type { Rating, User } from '../record/views'
import { cleanUp, type CleanupReport } from '../threads/cleanup/cleanup'
import { Threads } from '../threads/threads'
import { signedIn } from './children/child-call'
import type { AppControls } from './controls/app-controls'
import type { Delegation, Delegator } from './delegation/delegation'
import {
  endOf,
  type Answer,
  type Conversation,
  type Door,
  type EndedTurn,
  type Outcome,
  type Repair,
  type Settled,
  type Submission,
  type ToolExecution,
} from './door/door'
import { readContent, readPosition, readTurn, readTurns } from './door/read'
import { rateMessage, settle, settleOperation } from './door/settle'
import { submit } from './door/submit'
import { watch } from './door/watch'
import { readSentFile } from './files/sent-files'
import type { Address, ApprovalReply, EngineOptions, WakeUp } from './ports'
import { createServices } from './services'
import { tellCaller } from './tasks/task-tool'
import { tasksOf, type Tasks } from './tasks/tasks'
import { openChatWith } from './tools/own-chat'
import { commitAndWake, wakeLater, wakeMarked } from './wake-ups'
import { Worker } from './worker'

/** The door, with what only the app itself, its operators and its triggers may do. */
export interface Engine extends Door {
  /** Reads, export and erasure. */
  readonly threads: Threads

  /** Workflows, and prompts that are followed to their end. */
  readonly tasks: Tasks

  /** The tasks that this caller, another agent, hands to ours. */
  delegation(caller: Delegator): Promise<Delegation>

  /** Pause, disabled tools and usage. Whoever runs the engine calls `flush` every few seconds. */
  readonly controls: Pick<AppControls, 'current' | 'get' | 'set' | 'usage' | 'flush'>

  settle<What extends Answer | Repair>(threadId: string, what: What): Promise<Settled<What>>

  /** Submits an input for a caller who waits, and watches its turn to the end. */
  ask(submission: Submission, options: { withinMs: number }): Promise<EndedTurn>

  /** Stores a rating of the answer that the channel knows by that id. False if none is known within that time. */
  rate(threadId: string, messageId: string, rating: Omit<Rating, 'time'>, withinMs: number): Promise<boolean>

  /** Completes a long operation, once. Throws `operation_not_found` and `execution_not_started`. */
  completeOperation(operationId: string, outcome: Outcome): Promise<{ changed: boolean; execution: ToolExecution }>

  /** Runs the calls that wait for this user's sign-in, and gives their number. It is harmless when repeated. */
  signedIn(threadId: string, userId: string, connection: string): Promise<number>

  readonly requests: {
    /** The approvals and forms that wait for this person or, without one, for anyone. */
    waitingFor(user: User | undefined): Promise<ApprovalReply[]>
    /** Someone who has signed in, under the id that their own chat in a channel knows them by. */
    asKnownInChats(user: User): Promise<User>
  }

  /** Opens the bot's own chat with someone who has none, if the channel allows that. Gives its thread's id. */
  openChat(userId: string): Promise<string | undefined>

  /** Records the address, or that the bot was removed, without a turn. */
  updateAddress(threadId: string, conversation: Conversation, address: Address | 'uninstalled'): Promise<void>

  /** The queue trigger. If it throws, the message must be delivered again. */
  wake(message: WakeUp): Promise<void>

  /** The timer that runs each minute. */
  tick(options?: { signal?: AbortSignal }): Promise<void>

  /** The cleanup timer. It stops at the signal, and goes on from there next time. */
  cleanup(options?: { signal?: AbortSignal; dryRun?: boolean }): Promise<CleanupReport>
}

export function createEngine(options: EngineOptions): Engine {
  const services = createServices(options)
  const { records, log } = services
  const worker = new Worker(services)

  return {
    threads: new Threads(
      records,
      ({ head }) => services.of(head).types,
      async (thread) => {
        const { parent } = thread.head
        if (parent) await commitAndWake(services, parent.threadId, (draft) => giveUpChild(draft, parent))
        await tellCaller(services, thread)
      },
    ),
    controls: services.controls,
    tasks: tasksOf(services),
    delegation: async (caller) => (await import('./delegation/delegation')).delegationOf(services, caller),

    submit: (submission, how) => submit(services, submission, how),
    watch: (turn, signal) => watch(services, turn, signal),
    settle: (threadId, what) => settle(services, threadId, what) as Promise<Settled<typeof what>>,
    read: ({ threadId, input }) => records.view(threadId, (thread) => readTurn(thread, input)),
    readTurns: (threadId, range) => records.view(threadId, (thread) => readTurns(thread, range)),
    readPosition: (threadId) => records.view(threadId, readPosition),
    readContent: (threadId, key, turn) => records.view(threadId, (thread) => readContent(thread, key, turn)),
    readFile: (threadId, file) => readSentFile(services, threadId, file),
    wakeLater: (threadId) => wakeLater(services, threadId),

    async cancel(threadId, { input, by = 'user' } = {}) {
      // The turn is chosen before the commit, which may be made again on a later head and must not then hit the next.
      input ??= (await records.read(threadId)).head.active?.turn ?? 0
      const target = typeof input === 'number' ? { turn: input } : { key: input }
      return commitAndWake(services, threadId, (draft) => stopTurn(draft, target, by))
    },

    ask: async (submission, { withinMs }) =>
      endOf(watch(services, await submit(services, submission, { runForMs: withinMs, caller: 'waits' }))),

    rate: (...rating) => rateMessage(services, ...rating),

    completeOperation: (operationId, outcome) => settleOperation(services, operationId, outcome),

    signedIn: (threadId, userId, connection) => signedIn(services, threadId, userId, connection),

    requests: {
      waitingFor: async (user) => (await import('./requests/waiting')).requestsFor(records, user),
      asKnownInChats: async (user) => (await import('./requests/waiting')).asKnownInChats(records, user),
    },

    openChat: async (id) => (await openChatWith(services, { id }))?.id,

    updateAddress: (threadId, conversation, address) =>
      commitAndWake(services, threadId, (draft) => updateAddress(draft, conversation, address)),

    wake: (message) => worker.wake(message),

    async tick({ signal } = {}) {
      if (services.agent.schedules) await (await import('./schedules/occurrence')).mendSchedules(services)
      const threads = await wakeMarked(services, signal)
      if (threads > 0) log('warn', 'wakeup.resent', { threads })
    },

    cleanup: ({ signal, dryRun } = {}) =>
      cleanUp(records, {
        ...{ signal, dryRun },
        journalRetentionDays: options.journalRetentionDays,
        threadRetentionDays: options.threadRetentionDays,
        onFailure: (threadId, error) => log('error', 'cleanup.failed', { threadId, error: errorCode(error) }),
      }),
  }
}
