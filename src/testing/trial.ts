// One run of a scenario under `checkCrashes`: the calls that its agents made, and the fault that one of them met.
import { AsyncLocalStorage } from 'node:async_hooks'
import { waitOf } from '../record/calls'
import type { Call, Head } from '../record/head'
import type { ThreadEvent } from '../record/views'
import type { Stores } from '../threads/stores/stores'
import type { Fault } from './virtual/host'

export interface Point {
  service: string
  what: string
  /** The input of the latest turn to have begun, and what was last stored of it. */
  during: string | undefined
  previous: ThreadEvent | undefined
  /** The tools and steps that were running. */
  running: Call[]
  /** For a commit, the events that it stored. */
  events?: ThreadEvent[]
}

interface App {
  readonly stores: Stores
}

const trials = new AsyncLocalStorage<Trial>()

export const currentTrial = (): Trial | undefined => trials.getStore()

export class Trial {
  readonly points: Point[] = []
  /** How far each thread's events have been read. */
  readonly #read = new Map<App, Map<string, number>>()
  /** Each tool's call and step, as a head last showed it. */
  readonly calls = new Map<string, Call>()
  readonly #running = new Map<string, Call[]>()
  /** By task: what it last came to rest waiting for. `#newWaits` has those that are no point yet. */
  readonly #waits = new Map<string, string>()
  readonly #newWaits: string[] = []
  #during: string | undefined
  #previous: ThreadEvent | undefined

  /** Points count from 1. */
  constructor(
    readonly isStubborn: boolean,
    private readonly planned?: Fault & { point: number },
  ) {}

  /** The point that has met the fault, once it has. */
  get struck(): Point | undefined {
    return this.planned && this.points[this.planned.point - 1]
  }

  /** Gives what the scenario threw, if anything. */
  async run(scenario: () => unknown): Promise<{ error: unknown } | undefined> {
    try {
      await trials.run(this, scenario)
      return undefined
    } catch (error) {
      return { error }
    }
  }

  faultAt(service: string, what: string): Fault | undefined {
    const running = [...this.#running.values()].flat()
    const number = this.points.push({ service, what, running, during: this.#during, previous: this.#previous })
    return number === this.planned?.point ? this.planned : undefined
  }

  takeNewWaits(): string[] {
    return this.#newWaits.splice(0)
  }

  /** A `readOnly` call runs while its intent is written. If that never lands, the model's next call is its second attempt. */
  committing(threadId: string, { ledger }: Head): void {
    const begun = ledger.open.filter(
      ({ id, kind, replay, status }) =>
        kind === 'tool' && replay === 'readOnly' && status === 'inFlight' && !this.calls.has(id),
    )
    for (const call of begun) this.calls.set(call.id, { ...call, attempts: 2 })
    this.#running.set(threadId, [...(this.#running.get(threadId) ?? []), ...begun])
  }

  async committed(key: string, threadId: string, { ledger, task, active }: Head, app: App): Promise<void> {
    const waits = ledger.open.flatMap((call) => (waitOf(call) ? `"${call.toolName}"` : [])).join(' and ')
    if (task && !active && waits && this.#waits.get(threadId) !== waits) {
      this.#waits.set(threadId, waits)
      this.#newWaits.push(waits)
    }
    const calls = ledger.open.filter(({ kind }) => kind !== 'child')
    for (const call of calls) this.calls.set(call.id, call)
    this.#running.set(
      threadId,
      calls.filter(({ status }) => status === 'inFlight'),
    )
    const read = this.#read.get(app) ?? new Map<string, number>()
    this.#read.set(app, read)
    // Only the run without a fault describes the points.
    if (this.planned) return void read.set(threadId, 0)
    const point = this.points.findLast(({ what }) => what === `write ${key}`)
    const envelopes = await app.stores.events.getEvents(threadId, { after: read.get(threadId) })
    read.set(threadId, envelopes.at(-1)?.sequence ?? read.get(threadId) ?? 0)
    const events = envelopes.map(({ event }) => event)
    const input = events.findLast((event) => event.type === 'input')
    if (input) this.#during = input.text
    this.#previous = events.at(-1) ?? this.#previous
    if (point) Object.assign(point, { events }, events[0]?.type === 'input' && { during: events[0].text })
  }

  /** The events of every thread that it wrote to. */
  async events(): Promise<ThreadEvent[]> {
    const threads = [...this.#read].flatMap(([app, read]) =>
      [...read.keys()].map((id) => app.stores.events.getEvents(id)),
    )
    return (await Promise.all(threads)).flat().map(({ event }) => event)
  }
}
