import type { Next, RunDeadline } from '../../protocol/advance'
import type { TurnChange, TurnDraft } from '../../protocol/draft'
import type { TurnEnd } from '../../protocol/turns/ending'
import type { Thread } from '../../record/thread'
import { LiveText } from '../replies/live-text'
import type { Services } from '../services'

/** What a piece of work gets of the worker that holds its thread. */
export interface Run {
  readonly services: Services
  readonly deadline: RunDeadline
  readonly live: LiveText
  /** The thread as this run last committed it or, for work that has begun ahead of its commit, as that was rehearsed. */
  readonly thread: Thread
  /** Resolves once the commit that starts the present work stands. If it rejects, so does each of that work's commits. */
  readonly confirmed: Promise<void>
  /** Aborts once the run has ended or lost the lease, or the running turn has been stopped: see stopping.ts. */
  readonly signal: AbortSignal
  /** Commits as the owner, and stays with the present piece of work. */
  save<T>(change: TurnChange<T>): Promise<T>
  /** Commits the end of a piece of work, and with it the start of the next. */
  proceed(change: TurnChange<unknown>): Promise<void>
  /** Does the same, and begins the next piece of work beside the commit if `protocol/ahead.ts` allows it. */
  proceedAhead(change: TurnChange<unknown>): Promise<void>
  /** Commits the end of the running turn, and with it the start of the next piece of work. */
  endTurn(outcome: TurnEnd): Promise<void>
  /** Runs another thread, whose lease has been taken with this token, beside this one. It resolves with its wake-up. */
  workBeside(thread: Thread, token: string, deadline: RunDeadline, first: Next | undefined): Promise<void>
  /** Leaves the rest to the queue worker, in one commit with the change. */
  handOver(change?: (draft: TurnDraft) => void): Promise<void>
}
