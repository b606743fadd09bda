import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { Execution, Task, Thread } from '../api/shapes'
import { count, fromNow, jsonText } from '../format'
import { Store, useStore } from '../store'

export type Tone = 'plain' | 'busy' | 'good' | 'warn' | 'bad'

const statuses: Record<Thread['status'] | Execution['status'] | Task['status'], [string, Tone]> = {
  idle: ['Idle', 'plain'],
  running: ['Running', 'busy'],
  waiting: ['Waiting', 'warn'],
  trouble: ['In trouble', 'bad'],
  awaitingApproval: ['Needs approval', 'warn'],
  pending: ['Not begun', 'plain'],
  inFlight: ['Running', 'busy'],
  completed: ['Completed', 'good'],
  failed: ['Failed', 'bad'],
  denied: ['Denied', 'plain'],
  unknown: ['Unknown', 'bad'],
  needsAttention: ['Needs attention', 'bad'],
  cancelled: ['Cancelled', 'plain'],
}

export const statusLabel = (status: keyof typeof statuses): string => statuses[status][0]

export function Status({ status }: { status: keyof typeof statuses }): VNode {
  const [label, tone] = statuses[status] ?? [status, 'plain']
  return <span class={`badge ${tone}`}>{label}</span>
}

const holds: Record<NonNullable<Thread['hold']>['reason'], string> = {
  model: 'Delayed: model',
  budget: 'Delayed: budget',
  paused: 'Delayed: paused',
  otherBuild: 'Delayed: deployment',
  unreadableValue: 'Delayed: deployment',
  missingTypes: 'Blocked',
  stuckTask: 'Blocked',
}

/** A held thread counts as running, and says what it waits for instead. */
export function ThreadStatus({ thread: { status, hold } }: { thread: Thread }): VNode {
  if (!hold || status !== 'running') return <Status status={status} />
  return (
    <span class="badge warn" title={`Since ${new Date(hold.since).toLocaleString()}`}>
      {holds[hold.reason]}
    </span>
  )
}

const clock = new Store(0)
setInterval(() => clock.set(clock.value + 1), 20_000)

/** The time, for a component that is drawn again as it passes. */
export function useNow(everyMs: number | undefined): number {
  const [, redraw] = useState({})
  useEffect(() => {
    const timer = everyMs && setInterval(() => redraw({}), everyMs)
    return () => clearInterval(timer)
  }, [everyMs])
  return Date.now()
}

export function Time({ time }: { time: string }): VNode {
  useStore(clock)
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {fromNow(time, Date.now())}
    </time>
  )
}

interface LongTextProps {
  text: string
  atFirst?: number
  draw?: (text: string) => ComponentChildren
}

/** A value may be 16 MB, which would freeze the page if it were laid out unasked. */
export function LongText({ text, atFirst = 10_000, draw = (part) => part }: LongTextProps): VNode {
  const [whole, setWhole] = useState(false)
  if (whole || text.length <= atFirst) return <>{draw(text)}</>
  return (
    <>
      {draw(`${text.slice(0, atFirst)}… `)}
      <button type="button" class="link" onClick={() => setWhole(true)}>
        Show all {count(text.length, 'character')}
      </button>
    </>
  )
}

/** Labelled values in a row. One that is empty is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd class="clipped">{value}</dd>
          </div>
        ))}
    </dl>
  )
}

export function Json({ value }: { value: unknown }): VNode {
  const text = jsonText(value, 2)
  return (
    <pre>
      <LongText text={text.length > 70 ? text : text.replace(/\n */g, ' ')} />
    </pre>
  )
}
