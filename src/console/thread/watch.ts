import { useEffect, useMemo } from 'preact/hooks'
import { eventsOf, isMissing, request } from '../api/request'
import type { Entry, Execution, Page, ThreadDetail, Turn } from '../api/shapes'
import { announceChange, getIfKept, getPage, threadPath } from '../api/threads'
import { poll } from '../polling'
import { Store, useStore } from '../store'
import { executionIds, mergeTurns, turnOf } from './journal'

export interface Watched {
  thread?: ThreadDetail
  turns: Turn[]
  /** Null for one that cleanup has removed. */
  executions: ReadonlyMap<string, Execution | null>
  /** The turns at which a page ended while the journal went on. */
  unreadBefore: ReadonlySet<number>
  live?: boolean
  gone?: boolean
  error?: unknown
}

const nothing: Watched = { turns: [], executions: new Map(), unreadBefore: new Set() }
const turnsAPage = 20

const endOf = ({ items, cursor }: Page<Turn>): number[] => (cursor ? items.slice(-1).map(({ turn }) => turn) : [])

/** Keeps one thread current. Events come by stream; status and deliveries make no events, so they are polled. */
export class ThreadWatch extends Store<Watched> {
  private readonly stop = new AbortController()
  private readonly stale = new Set<string>()
  private stream?: AbortController
  private sequence = 0
  refresh: () => void = () => {}

  constructor(readonly id: string) {
    super(nothing)
  }

  start(): () => void {
    const { signal } = this.stop
    const atRest = (): boolean => this.value.gone || (!!this.stream && this.value.thread?.status !== 'running')
    const everyMs = (): number => (atRest() && !this.value.error ? 20_000 : 2000)
    this.refresh = poll(() => this.look().catch((error: unknown) => this.update({ error })), everyMs, signal)
    // A browser has six connections to a host, which streams in tabs out of view would use up.
    document.addEventListener('visibilitychange', () => document.hidden && this.stream?.abort(), { signal })
    return () => this.stop.abort()
  }

  async loadBefore(turn: number): Promise<void> {
    // A cursor here is the number of the turn to begin with.
    const page = await this.turnPage(turnsAPage, `${turn - 1}`)
    const others = [...this.value.unreadBefore].filter((other) => other !== turn)
    this.update({ turns: mergeTurns(this.value.turns, page.items), unreadBefore: new Set([...others, ...endOf(page)]) })
    this.refresh()
  }

  /** Loads these turns however old they are, with those around them. False if that failed. */
  async reach(wanted: number[]): Promise<boolean> {
    try {
      for (const turn of wanted)
        if (!this.value.turns.some((known) => known.turn === turn)) await this.loadBefore(turn + turnsAPage / 2)
      return true
    } catch (error) {
      this.update({ error })
      return false
    }
  }

  private update(patch: Partial<Watched>): void {
    this.set({ ...this.value, ...patch })
  }

  private turnPage(limit: number, cursor?: string) {
    return getPage<Turn>(threadPath(this.id, 'turns'), { order: 'desc', limit, cursor }, this.stop.signal)
  }

  private async look(): Promise<void> {
    const thread = await getIfKept<ThreadDetail>(threadPath(this.id), this.stop.signal)
    const before = this.value.thread
    // Numbers that went back belong to a new thread under the id of an erased one.
    const fresh = !thread || !before || thread.sequence < before.sequence
    if (fresh) this.stream?.abort()
    if (!thread) return this.set({ ...nothing, gone: true })

    const changed = JSON.stringify(thread) !== JSON.stringify(before)
    if (fresh) await this.open(thread)
    else if (changed) await this.catchUp(thread.turns - before.turns)
    if (!this.stream && !document.hidden) void this.follow()
    await this.loadExecutions(thread)
    this.update({ thread, error: undefined })
    if (before && before.concerns.length !== thread.concerns.length) announceChange()
  }

  private async open(thread: ThreadDetail): Promise<void> {
    const page = await this.turnPage(turnsAPage)
    // Read before the turns were, so the stream overlaps them and leaves no gap.
    this.sequence = thread.sequence
    this.set({ ...nothing, thread, turns: mergeTurns([], page.items), unreadBefore: new Set(endOf(page)) })
  }

  /** Reads the newest turns again, and further back for as long as one of them has replaced those before it. */
  private async catchUp(added: number): Promise<void> {
    let page = await this.turnPage(Math.min(turnsAPage, added + 3))
    const newest = page.items.map(({ turn }) => turn)
    for (;;) {
      const { items, cursor } = page
      const known = this.value.turns
      const oldestKnown = known[0]?.turn ?? 0
      this.update({
        turns: mergeTurns(
          known,
          items.filter(({ turn }) => turn >= oldestKnown),
        ),
      })
      const { turn = 0, replacedBy = 0 } = items.at(-1) ?? {}
      if (!cursor || turn <= oldestKnown || replacedBy < Math.min(...newest)) return
      page = await this.turnPage(turnsAPage, cursor)
    }
  }

  private async loadExecutions({ concerns }: ThreadDetail): Promise<void> {
    const current = new Map(
      concerns.flatMap((each) => ('execution' in each ? [[each.execution.id, each.execution]] : [])),
    )
    const due = executionIds(this.value.turns).filter((id) => {
      const known = this.value.executions.get(id)
      const settledSince = known?.status === 'unknown' || known?.status === 'awaitingApproval'
      return known === undefined || this.stale.has(id) || (settledSince && !current.has(id))
    })
    const read = await Promise.all(
      due.map(async (id) => {
        this.stale.delete(id)
        try {
          return [
            id,
            (await getIfKept<Execution>(threadPath(this.id, 'executions', id), this.stop.signal)) ?? null,
          ] as const
        } catch (error) {
          this.stale.add(id)
          throw error
        }
      }),
    )
    this.update({ executions: new Map([...this.value.executions, ...current, ...read]) })
  }

  /** When the stream ends, for whatever reason, the next look opens another from the last event seen. */
  private async follow(): Promise<void> {
    this.stream = new AbortController()
    const signal = AbortSignal.any([this.stream.signal, this.stop.signal])
    try {
      this.update({ live: true })
      const response = await request(threadPath(this.id, 'events'), { query: { after: this.sequence }, signal })
      for await (const entry of eventsOf<Entry>(response)) {
        if (signal.aborted || !entry.event) break
        this.sequence = entry.sequence
        if ('executionId' in entry.event) this.stale.add(entry.event.executionId)
        this.update({ turns: mergeTurns(this.value.turns, [turnOf(entry)]) })
        this.refresh()
      }
    } catch (error) {
      if (!signal.aborted && !isMissing(error)) this.update({ live: false })
    }
    this.stream = undefined
  }
}

const idle = new Store(nothing)

export function useThread(id: string | undefined): [Watched, ThreadWatch | undefined] {
  const watch = useMemo(() => (id ? new ThreadWatch(id) : undefined), [id])
  useEffect(() => watch?.start(), [watch])
  return [useStore(watch ?? idle), watch]
}
