import type { VNode } from 'preact'
import { useCallback, useEffect, useState } from 'preact/hooks'
import type { Turn } from '../api/shapes'
import { getPage, threadPath } from '../api/threads'
import { count, duration } from '../format'
import { Loaded } from '../parts/loaded'
import { Empty } from '../parts/states'
import { Time } from '../parts/values'
import { threadLink } from '../place'
import { barsOf, type Bar } from './bars'

const SHOWN = 20

type Step = Bar & { turn: number }

const lengthOf = ({ from, to }: Bar): number => to - from

/** What the agent did, without the waits around it. */
const stepsOf = (turn: Turn): Step[] =>
  barsOf({ ...turn, deliveries: [] }, Date.now())
    .filter((bar) => bar.kind !== 'wait' && lengthOf(bar) > 0)
    .map((bar) => ({ ...bar, turn: turn.turn }))

/** Goes through the whole journal, and keeps only the leaders. */
async function slowestOf(threadId: string, signal: AbortSignal): Promise<{ steps: Step[]; turns: number }> {
  let steps: Step[] = []
  let turns = 0
  let cursor: string | undefined
  do {
    const page = await getPage<Turn>(threadPath(threadId, 'turns'), { limit: 200, cursor }, signal)
    steps = [...steps, ...page.items.flatMap(stepsOf)].sort((a, b) => lengthOf(b) - lengthOf(a)).slice(0, SHOWN)
    turns += page.items.length
    cursor = page.cursor
  } while (cursor)
  return { steps, turns }
}

export function SlowestSteps({ threadId }: { threadId: string }): VNode {
  const [stop] = useState(() => new AbortController())
  useEffect(() => () => stop.abort(), [])
  return (
    <Loaded load={useCallback(() => slowestOf(threadId, stop.signal), [threadId])}>
      {({ steps, turns }) =>
        steps[0] ? (
          <section class="card">
            <header class="card-head">
              <h2>The slowest steps</h2>
              <span class="quiet">of {count(turns, 'turn')}</span>
            </header>
            <ol class="card-body slowest" aria-label="Slowest steps">
              {steps.map((step) => (
                <li>
                  <span class="clipped">
                    <a href={threadLink(threadId, step.turn)}>Turn {step.turn}</a>{' '}
                    <small class="quiet wide-only">
                      <Time time={new Date(step.from).toISOString()} />
                    </small>
                  </span>
                  <span class="clipped" title={step.note}>
                    {step.label} <small class="quiet wide-only">{step.note}</small>
                  </span>
                  <span class="track">
                    <i
                      class={`bar ${step.kind}`}
                      style={{ width: `${(lengthOf(step) / lengthOf(steps[0]!)) * 100}%` }}
                    />
                  </span>
                  <small>{duration(lengthOf(step))}</small>
                </li>
              ))}
            </ol>
          </section>
        ) : (
          <Empty icon="chart" title="No steps">
            No model or tool ran in the turns that the journal keeps.
          </Empty>
        )
      }
    </Loaded>
  )
}
