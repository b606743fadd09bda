// This instance's view of what holds for the whole app, and what it has to tell the others.
import type { Agent } from '../../agent/agent'
import { Records } from '../../record/commits/records'
import type { Page } from '../../record/views'
import { controlsItem, type Controls, type StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'
import type { UsageQuery, UsersQuery } from '../../threads/controls/usage-log'
import type { UsageSum } from '../../threads/controls/usage-rows'
import { setupsOf, type Setups } from '../../threads/setups'
import { Meter } from './meter'
import { RunningTurns } from './running-turns'
import { ToolTimes } from './tool-times'

export class AppControls {
  readonly meter: Meter
  readonly hasBudget: boolean
  readonly runningTurns: RunningTurns
  readonly toolTimes: ToolTimes
  readonly #item: SharedItem<StoredControls>
  readonly #setups: Setups

  constructor(records: Records, budget: Agent['budget']) {
    this.#item = controlsItem(records)
    this.#setups = setupsOf(records)
    this.meter = new Meter(records, this.#item, budget)
    this.hasBudget = budget !== undefined
    this.runningTurns = new RunningTurns(records)
    this.toolTimes = new ToolTimes(this.#item, records.clock)
  }

  /** Undefined if what is known here is too old to go by. */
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

  async usage(query: UsageQuery): Promise<UsageSum[]> {
    await this.meter.flush()
    return this.meter.log.report(query)
  }

  async usageByUser(query: UsersQuery): Promise<Page<UsageSum>> {
    await this.meter.flush()
    return this.meter.log.users(query)
  }

  async usageOf(userIds: string[]): Promise<object[]> {
    await this.meter.flush()
    return this.meter.log.rowsOf(userIds)
  }

  async eraseUsageOf(userIds: string[]): Promise<void> {
    await this.meter.flush()
    await this.meter.log.erase(userIds)
  }

  cleanUp(retentionDays: number, signal?: AbortSignal): Promise<void> {
    return this.meter.log.cleanUp(retentionDays, signal)
  }

  /** Writes the usage, the tools' times and the setups that have gathered here. */
  async flush(): Promise<void> {
    await this.meter.flush()
    await this.toolTimes.flush()
    await this.#setups.flush()
  }
}
