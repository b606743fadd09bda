// This instance's view of what holds for the whole app, and what it has to tell the others.
import type { Agent } from '../../agent/agent'
import { Records } from '../../record/commits/records'
import { controlsItem, type Controls, type StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'
import type { UsageLog } from '../../threads/controls/usage-log'
import { setupsOf, type Setups } from '../../threads/setups'
import { Meter } from './meter'
import { RunningTurns } from './running-turns'
import { ToolTimes } from './tool-times'

export class AppControls {
  readonly meter: Meter
  readonly usage: UsageLog
  readonly hasBudget: boolean
  readonly runningTurns: RunningTurns
  readonly toolTimes: ToolTimes
  readonly #item: SharedItem<StoredControls>
  readonly #setups: Setups

  constructor(records: Records, budget: Agent['budget']) {
    this.#item = controlsItem(records)
    this.#setups = setupsOf(records)
    this.meter = new Meter(records, this.#item, budget)
    this.usage = this.meter.log
    this.hasBudget = budget !== undefined
    this.runningTurns = new RunningTurns(records)
    this.toolTimes = new ToolTimes(this.#item, records.clock)
  }

  /** Gives undefined if what is known here is too old to go by. */
  get paused(): boolean | undefined {
    return this.#item.fresh?.paused
  }

  isDisabled(tool: string): boolean {
    return this.#item.last?.disabledTools.some((name) => name.toLowerCase() === tool.toLowerCase()) ?? false
  }

  /** Resolves once the controls are no more than ten seconds old, or cannot be renewed. Rejects if none have ever been read. */
  current(): Promise<Controls> {
    return this.#item.current()
  }

  /** Begins the read that a turn will need. */
  prepare(): void {
    this.current().catch(() => undefined)
  }

  async get(): Promise<Controls> {
    const { paused, disabledTools } = await this.#item.read()
    return { paused, disabledTools }
  }

  async set(change: Partial<Controls>): Promise<Controls> {
    const { paused, disabledTools } = await this.#item.update((stored) => ({
      ...stored,
      paused: change.paused ?? stored.paused,
      disabledTools: change.disabledTools ?? stored.disabledTools,
    }))
    return { paused, disabledTools }
  }

  /** Writes the usage, the tools' times and the setups that have gathered here. */
  async flush(): Promise<void> {
    await this.meter.flush()
    await this.toolTimes.flush()
    await this.#setups.flush()
  }
}
