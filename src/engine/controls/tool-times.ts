// How long tools that state no timeout have taken. One that has proved quick may start in a request.
import type { Clock } from '../../record/ports'
import type { StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'

const REMEMBERED_CALLS = 3
/** A call this short fits any request, and one this long fits none. Between them, a time matters within a factor of 2. */
const [SHORT_MS, LONG_MS] = [50, 1000]
/** Among all instances, news that can wait is written once in this time. An operator's pause needs the same item. */
const QUIET_MS = 10_000

function areAlike(times: number[]): boolean {
  const [least, most] = [Math.min(...times), Math.max(...times)]
  return least > LONG_MS || most <= Math.max(SHORT_MS, 2 * least)
}

const timesOf = (controls: StoredControls | undefined, tool: string): number[] =>
  controls?.toolTimes?.find(([name]) => name === tool)?.[1] ?? []

/** The controls as they were, unless other instances would act on these times. */
function withTimes(controls: StoredControls, noted: [string, number[]][], now: number): StoredControls {
  const isQuiet = now - (controls.timedAt ?? 0) >= QUIET_MS
  const news = noted.filter(([tool, times]) => {
    const stored = timesOf(controls, tool)
    if (stored.length < REMEMBERED_CALLS) return true
    const hasSlowed = Math.max(...times) > 2 * Math.max(...stored)
    return !areAlike([...stored, ...times]) && (hasSlowed || isQuiet)
  })
  if (news.length === 0) return controls
  const all = new Map(controls.toolTimes)
  for (const [tool, times] of news) all.set(tool, [...(all.get(tool) ?? []), ...times].slice(-REMEMBERED_CALLS))
  return { ...controls, toolTimes: [...all], timedAt: now }
}

export class ToolTimes {
  /** The times that this instance has yet to write. */
  readonly #new = new Map<string, number[]>()

  constructor(
    private readonly controls: SharedItem<StoredControls>,
    private readonly clock: Clock,
  ) {}

  /** The longest of the tool's last few calls. Undefined until it has had that many. */
  slowest(tool: string): number | undefined {
    const times = [...timesOf(this.controls.last, tool), ...(this.#new.get(tool) ?? [])].slice(-REMEMBERED_CALLS)
    return times.length === REMEMBERED_CALLS ? Math.max(...times) : undefined
  }

  note(tool: string, ms: number): void {
    this.#new.set(tool, [...(this.#new.get(tool) ?? []), Math.ceil(ms)].slice(-REMEMBERED_CALLS))
  }

  /** Writes only what other instances would act on, so a tool that keeps its pace costs nothing. */
  async flush(): Promise<void> {
    const noted = [...this.#new]
    if (noted.length > 0) await this.controls.update((controls) => withTimes(controls, noted, this.clock.now()))
    // A call that ended during the write keeps its tool's times here, to be written next time.
    for (const [tool, times] of noted) if (this.#new.get(tool) === times) this.#new.delete(tool)
  }
}
