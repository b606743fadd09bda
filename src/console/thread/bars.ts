import type { Entry, Turn } from '../api/shapes'
import { count, tokens } from '../format'

export interface Bar {
  kind: 'wait' | 'model' | 'tool' | 'delivery' | 'warn' | 'bad'
  label: string
  note?: string
  /** Milliseconds since the epoch. A moment has no length. */
  from: number
  to: number
  running?: boolean
}

const retries = { takeover: 'Takeover', conflict: 'Conflict retry' }
const holds = { model: 'Held for the model', budget: 'Held for the budget' }
const endings = { cutOff: 'cut off', empty: 'empty' }
const toolNotes: Record<string, string> = { awaitingApproval: 'needs approval', completed: '' }

/** What a turn spent its time on, in the order it began. */
export function barsOf({ events, finished, deliveries = [] }: Turn, now: number, isHeld = false): Bar[] {
  const bars: Bar[] = []
  const openTools = new Map<string, Bar>()
  let last: number | undefined
  /** What the turn waits for after its last event. */
  let waitsFor: string | undefined

  for (const { event, time } of events) {
    if (event.type === 'text') continue
    const at = Date.parse(time)
    const add = (kind: Bar['kind'], label: string, from: number, note?: string): Bar => {
      const bar = { kind, label, note, from, to: at }
      bars.push(bar)
      return bar
    }
    // Format 1 journals time a step from its first attempt, and a failed call not at all.
    const addCall = (kind: Bar['kind'], label: string, durationMs = Infinity, note?: string): void => {
      const from = Math.max(at - durationMs, last ?? at)
      if (waitsFor && last !== undefined && from > last) add('wait', waitsFor, last, 'pause').to = from
      add(kind, label, from, note)
    }
    switch (event.type) {
      case 'input':
        if (event.waitedMs) add('wait', 'Queued', at - event.waitedMs)
        break
      case 'step':
        addCall('model', 'Model', event.durationMs, event.ending ? endings[event.ending] : tokens(event.usage))
        break
      case 'toolStart': {
        // A second start means that the first attempt died with its instance.
        const first = openTools.get(event.executionId)
        if (first) Object.assign(first, { kind: 'warn', to: at, note: 'interrupted' })
        openTools.set(event.executionId, add('tool', event.toolName, at))
        break
      }
      case 'toolEnd': {
        const bar = openTools.get(event.executionId) ?? add('tool', event.toolName, at)
        const kind = event.status === 'failed' || event.status === 'unknown' ? 'bad' : 'tool'
        Object.assign(bar, { kind, to: at, note: toolNotes[event.status] ?? event.status })
        openTools.delete(event.executionId)
        break
      }
      case 'approval':
        add('warn', 'Approval', at, event.decision)
        break
      case 'retry':
        if (event.cause === 'model') addCall('bad', 'Model failed', event.durationMs, event.detail)
        // The bar of a tool that was cut short already covers the time.
        else add('warn', retries[event.cause], openTools.size > 0 ? at : (last ?? at), `attempt ${event.attempt}`)
        break
      case 'hold':
        break
      case 'compaction':
        addCall('model', 'Compaction', event.durationMs, count(event.replaced, 'message'))
        break
      case 'error':
        if (event.durationMs !== undefined || (event.code.startsWith('model_') && event.code !== 'model_empty')) {
          addCall('bad', 'Model failed', event.durationMs, event.code)
        } else add('bad', 'Error', last ?? at, event.code)
        break
      case 'turnEnd':
        if (event.stopped) add('warn', 'Until stopped', last ?? at)
    }
    last = at
    if (event.type === 'hold') waitsFor = holds[event.reason]
    else waitsFor = event.type === 'retry' && event.cause === 'model' ? (waitsFor ?? 'Model retry') : undefined
  }

  const end = last ?? now
  for (const bar of openTools.values()) {
    Object.assign(bar, finished ? { to: end } : { to: Math.max(now, end), running: true })
  }
  if (!finished && openTools.size === 0) {
    bars.push({
      kind: 'wait',
      label: waitsFor ?? (isHeld ? 'Held' : 'Working'),
      from: end,
      to: Math.max(now, end),
      running: true,
    })
  }
  for (const { status, time, attempts, reason } of deliveries) {
    const delivered = status === 'delivered'
    const note = [reason, attempts > 1 && count(attempts, 'attempt')].filter(Boolean).join(', ')
    const to = Math.max(end, Date.parse(time))
    bars.push({
      kind: delivered ? 'delivery' : 'bad',
      label: delivered ? 'Delivery' : 'Undelivered',
      note,
      from: end,
      to,
    })
  }
  return bars.sort((a, b) => a.from - b.from)
}

/** The stretch of time to draw. A delivery long after the turn runs off its end, or it would flatten the rest. */
export function scaleOf(bars: Bar[], events: Entry[]): { from: number; length: number } {
  const times = events.map(({ time }) => Date.parse(time))
  const from = Math.min(...times, ...bars.map((bar) => bar.from))
  const work = Math.max(...times, ...bars.filter((bar) => bar.running).map((bar) => bar.to)) - from
  const whole = Math.max(work, ...bars.map((bar) => bar.to - from))
  return { from, length: Math.max(1, Math.min(whole, work * 2 + 1000)) }
}
