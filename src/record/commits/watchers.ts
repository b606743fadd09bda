import { EventEmitter, once } from 'node:events'
import { StorageServiceError } from '../../storage/errors'
import type { Clock } from '../ports'
import type { Thread } from '../thread'

type News = { thread: Thread } | { error: unknown }

/** Those who follow threads on this instance. Each hears of every read and commit, so they share one poll. */
export class Watchers {
  readonly #news = new EventEmitter<Record<string, [News]>>().setMaxListeners(0)
  readonly #reading = new Set<string>()

  constructor(
    private readonly clock: Clock,
    private readonly read: (threadId: string) => Promise<Thread>,
  ) {}

  tell(thread: Thread): void {
    this.#news.emit(`thread ${thread.id}`, { thread })
  }

  /** Gives nothing older than `first` or, without it, than what is `known` already. */
  async *watch(threadId: string, signal: AbortSignal, first?: Thread, known?: Thread): AsyncGenerator<Thread> {
    let news: News | undefined = first && { thread: first }
    let revision = (first ?? known)?.head.version.revision ?? 0
    let stirred = new AbortController()
    const stir = (): void => stirred.abort(STIRRED)
    const hear = (heard: News): void => {
      if ('thread' in heard) {
        // A read that began before a commit may end after it.
        if (heard.thread.head.version.revision >= revision) news = heard
        revision = Math.max(revision, heard.thread.head.version.revision)
      } else if (!(heard.error instanceof StorageServiceError)) {
        news = heard
      }
      stir()
    }
    this.#news.on(`thread ${threadId}`, hear)
    signal.addEventListener('abort', stir)
    try {
      for (let pause = 100; !signal.aborted; pause = Math.min(pause * 1.5, 1000)) {
        if (!stirred.signal.aborted && !news) {
          void this.#poll(threadId)
          await once(stirred.signal, 'abort')
        }
        if (signal.aborted) return
        const latest = news
        news = undefined
        stirred = new AbortController()
        if (latest && 'error' in latest) throw latest.error
        if (latest) yield latest.thread
        await this.clock.sleep(pause, stirred.signal)
      }
    } finally {
      this.#news.off(`thread ${threadId}`, hear)
      signal.removeEventListener('abort', stir)
    }
  }

  async #poll(threadId: string): Promise<void> {
    if (this.#reading.has(threadId)) return
    this.#reading.add(threadId)
    const news = await this.read(threadId).then(
      (thread) => ({ thread }),
      (error: unknown) => ({ error }),
    )
    this.#reading.delete(threadId)
    this.#news.emit(`thread ${threadId}`, news)
  }
}

/** A reason of our own spares each abort the making of an error with its stack. */
const STIRRED = 'stirred'
