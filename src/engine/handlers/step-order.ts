// Has a handler hear of its steps in the same order in every run, so that its races end the same way.
import type { Clock } from '../../record/ports'

export class StepOrder {
  readonly #ended: { order: number; settle: () => Promise<unknown> }[] = []
  #settling = false

  constructor(private readonly clock: Clock) {}

  /** Gives one outcome at a time, and lets the handler act on each. Those that wait go in their stored `order`. */
  settle<T>(outcome: () => Promise<T>, order = Number.MAX_SAFE_INTEGER): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#ended.push({ order, settle: () => outcome().then(resolve, reject) })
      if (!this.#settling) void this.#settleAll()
    })
  }

  async #settleAll(): Promise<void> {
    this.#settling = true
    while (this.#ended.length > 0) {
      await this.clock.sleep(0)
      this.#ended.sort((a, b) => a.order - b.order)
      await this.#ended.shift()?.settle()
    }
    this.#settling = false
  }
}
