// How long tools that state no timeout have taken. One that has proved quick may start in a request.
import type { StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'

const REMEMBERED_CALLS = 3
/** A call this short fits any request, and one this long fits none. Between them, a time matters within a factor of 2. */
const [SHORT_MS, LONG_MS] = [50, 1000]

function areAlike(times: number[]): boolean {
  const [least, most] = [Math.min(...times), Math.max(...times)]
  return least > LONG_MS || most <= Math.max(SHORT_MS, 2 * least)
}

export class ToolTimes {
  /** Not yet written. */
  readonly #new = new Map<string, number[]>()

  constructor(private readonly controls: SharedItem<StoredControls>) {}

  /** The longest of the tool's last few calls. Undefined until it has had that many. */
  slowest(tool: string): number | undefined {
    const times = [...this.#stored(tool), ...(this.#new.get(tool) ?? [])].slice(-REMEMBERED_CALLS)
    return times.length === REMEMBERED_CALLS ? Math.max(...times) : undefined
  }

  note(tool: string, ms: number): void {
    this.#new.set(tool, [...(this.#new.get(tool) ?? []), Math.ceil(ms)].slice(-REMEMBERED_CALLS))
  }

  /** Writes only what other instances would act on, so a tool that keeps its pace costs nothing. */
  async flush(): Promise<void> {
    const noted = [...this.#new]
    const news = noted.filter(([tool, times]) => {
      const stored = this.#stored(tool)
      return stored.length < REMEMBERED_CALLS || !areAlike([...stored, ...times])
    })
    if (news.length > 0) {
      await this.controls.update((controls) => {
        const all = new Map(controls.toolTimes)
        for (const [tool, times] of news) all.set(tool, [...(all.get(tool) ?? []), ...times].slice(-REMEMBERED_CALLS))
        return { ...controls, toolTimes: [...all] }
      })
    }
    // A call that ended during the write keeps its tool's times here, to be written next time.
    for (const [tool, times] of noted) if (this.#new.get(tool) === times) this.#new.delete(tool)
  }

  #stored(tool: string): number[] {
    return this.controls.last?.toolTimes?.find(([name]) => name === tool)?.[1] ?? []
  }
}
