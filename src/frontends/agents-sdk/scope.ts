import { AsyncLocalStorage } from 'node:async_hooks'
import type { Activity } from '@microsoft/agents-activity'
import type { HostedTurn } from '../../agent/agent'
import { StorageServiceError } from '../../storage/errors'
import type { DraftStorage } from './state/draft-storage'

const scopes = new AsyncLocalStorage<Scope>()

/** One run of a bot's handlers, which the storage and the adapter find without being passed it. */
export class Scope {
  open = true
  /** Under `expectReplies` each of the SDK's contexts keeps its replies, and they never reach a client. */
  readonly buffers: Activity[][] = []
  readonly #work = new Set<Promise<unknown>>()
  readonly #failures: unknown[] = []

  constructor(
    readonly turn: HostedTurn,
    readonly conversationId: string,
    readonly draft: DraftStorage,
  ) {}

  /** A timer that a handler has set may fire after the turn, and is then outside it. */
  static current(): Scope | undefined {
    const scope = scopes.getStore()
    return scope?.open ? scope : undefined
  }

  /** Makes the turn wait for work that the SDK starts and does not await. */
  include<T>(work: Promise<T>): Promise<T> {
    const settled: Promise<unknown> = Promise.allSettled([work]).then(() => this.#work.delete(settled))
    this.#work.add(settled)
    return work
  }

  /** A turn that went on without storage would save nonsense. If that fails it is left for the next worker. */
  needs<T>(work: Promise<T>): Promise<T> {
    return this.include(
      work.catch((error: unknown) => {
        if (error instanceof StorageServiceError) this.fail(error)
        throw error
      }),
    )
  }

  /** Fails the turn, even if the SDK or the bot swallows the error. */
  fail(error: unknown): void {
    this.#failures.push(error)
  }

  async run(handlers: () => Promise<void>): Promise<void> {
    await scopes.run(this, handlers).catch((error: unknown) => this.fail(error))
    while (this.#work.size > 0) await Promise.all(this.#work)
    this.open = false
    if (this.#failures.length > 0) throw this.#failures[0]
  }
}
