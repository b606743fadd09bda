import { EventEmitter } from 'node:events'

/** What a running turn shows before any of it is stored. */
export interface Shown {
  liveText?: string
  toolStatus?: string
}

/** A turn shows something new, or a commit on this instance has found that the running turn is stopped. */
type LiveEvent = { type: 'shown' } | { type: 'stopped'; turn: number }

/** The one stream of what happens to the turns that run on this instance, between their commits. */
export class LiveTurns {
  readonly #events = new EventEmitter<Record<string, [LiveEvent]>>().setMaxListeners(0)
  readonly #shown = new Map<string, Shown>()

  /** Gives the function that ends the listening. */
  listen(threadId: string, listener: (event: LiveEvent) => void): () => void {
    this.#events.on(`thread ${threadId}`, listener)
    return () => this.#events.off(`thread ${threadId}`, listener)
  }

  emit(threadId: string, event: LiveEvent): void {
    this.#events.emit(`thread ${threadId}`, event)
  }

  shown(threadId: string, input: string | number): Shown | undefined {
    return this.#shown.get(`${threadId}/${input}`)
  }

  /** Without a change, it forgets what the turn of that input has shown. */
  show(threadId: string, key: string | number, change?: Shown): void {
    if (!change) return void this.#shown.delete(`${threadId}/${key}`)
    this.#shown.set(`${threadId}/${key}`, { ...this.shown(threadId, key), ...change })
    this.emit(threadId, { type: 'shown' })
  }
}
