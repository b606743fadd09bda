import type { VNode } from 'preact'
import type { Turn } from '../api/shapes'
import { duration } from '../format'
import { useNow } from '../parts/values'
import { barsOf, scaleOf } from './bars'

export function Timeline({ turn, isHeld }: { turn: Turn; isHeld: boolean }): VNode {
  const bars = barsOf(turn, useNow(turn.finished ? undefined : 250), isHeld)
  if (bars.length === 0) return <p class="timeline quiet">No model or tool ran in this turn.</p>
  const scale = scaleOf(bars, turn.events)
  const percent = (time: number): number => Math.min(100, ((time - scale.from) / scale.length) * 100)
  return (
    <ol class="timeline" aria-label={`Timeline of turn ${turn.turn}`}>
      {bars.map(({ kind, label, note, from, to, running }) => (
        <li>
          <span class="clipped" title={note ? `${label}: ${note}` : label}>
            {label} {kind !== 'bad' && <small class="quiet">{note}</small>}
          </span>
          <span class="track">
            <i
              class={`bar ${kind}${running ? ' running' : ''}`}
              style={{ left: `min(${percent(from)}%, 100% - 4px)`, width: `${percent(to) - percent(from)}%` }}
            />
          </span>
          <small class="quiet">{to > from && duration(to - from)}</small>
          {kind === 'bad' && note && <p class="reason quiet">{note}</p>}
        </li>
      ))}
    </ol>
  )
}
