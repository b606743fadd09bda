// Virtual time: what is to happen, and in which order.
import { setImmediate } from 'node:timers/promises'

// Taken now, because a test's fake timers would replace it.
const realImmediate = setImmediate
const MAX_EVENTS = 100_000

export const microtasksDone = (): Promise<void> => realImmediate()

export interface TimelineEvent {
  readonly at: number
  /** Says what it is, to whoever chooses among events. */
  readonly label: string | undefined
  readonly happen: () => void
}

export class Timeline {
  /** Called when an event is added or cancelled. */
  onChange: (() => void) | undefined
  /** Latest first. */
  readonly #events: TimelineEvent[] = []

  constructor(public now: number) {}

  get next(): TimelineEvent | undefined {
    return this.#events.at(-1)
  }

  /** Earliest first. */
  get pending(): TimelineEvent[] {
    return this.#events.toReversed()
  }

  /** Gives a function that cancels it. */
  after(ms: number, happen: () => void, label?: string): () => void {
    const event = { at: this.now + Math.max(0, ms), label, happen }
    this.#events.splice(this.#events.findLastIndex(({ at }) => at > event.at) + 1, 0, event)
    this.onChange?.()
    return () => {
      this.#remove(event)
      this.onChange?.()
    }
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve))
  }

  /** Any pending event may be made to happen next. Those that it overtakes are late. */
  fire(event: TimelineEvent): void {
    this.#remove(event)
    this.now = Math.max(this.now, event.at)
    event.happen()
  }

  /** Fires what `choose` gives, until it gives nothing. False if that point never comes. */
  async run(
    choose: () => TimelineEvent | undefined | Promise<TimelineEvent | undefined> = () => this.next,
  ): Promise<boolean> {
    for (let count = 0; count < MAX_EVENTS; count++) {
      await microtasksDone()
      const event = await choose()
      if (!event) return true
      this.fire(event)
    }
    return false
  }

  #remove(event: TimelineEvent): void {
    const index = this.#events.lastIndexOf(event)
    if (index >= 0) this.#events.splice(index, 1)
  }
}
