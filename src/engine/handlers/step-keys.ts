// A step is found again by its name and count. In parallel branches the count depends on timing, and a branch could get
// another's result while that other's effect is repeated. So there a name cannot be used twice.

/** All that the handler does until it next waits. */
type Stretch = object

export class StepKeys {
  readonly #names = new Map<string, { count: number; stretch: Stretch; inParallel: boolean }>()
  /** Where each step began that the handler has yet to hear back from. */
  readonly #open = new Map<string, Stretch>()
  #stretch: Stretch | undefined

  /** Gives nothing if this step could be mistaken for an earlier one. */
  open(name: string): string | undefined {
    const stretch = this.#presentStretch()
    const last = this.#names.get(name)
    const inParallel = last?.inParallel === true || [...this.#open.values()].some((other) => other !== stretch)
    if (last && last.stretch !== stretch && inParallel) return undefined
    const count = (last?.count ?? 0) + 1
    const key = `${count} ${name}`
    this.#names.set(name, { count, stretch, inParallel })
    this.#open.set(key, stretch)
    return key
  }

  close(key: string): void {
    this.#open.delete(key)
  }

  #presentStretch(): Stretch {
    // A tick that is asked for by a microtask comes when no microtask is left.
    if (!this.#stretch) queueMicrotask(() => process.nextTick(() => (this.#stretch = undefined)))
    return (this.#stretch ??= {})
  }
}
