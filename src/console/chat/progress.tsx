import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import type { Turn } from '../api/shapes'
import { duration } from '../format'
import { useNow } from '../parts/values'

const SLOW_MS = 5000

function doing(turn: Turn | undefined, isStreamed: boolean): { what: string; isRetry?: boolean } {
  const events = turn?.events.map(({ event }) => event) ?? []
  const last = events.at(-1)
  if (!last) return { what: 'Waiting for the turn to begin.' }
  if (events.findLast(({ type }) => type === 'hold' || type === 'step')?.type === 'hold') {
    return { what: 'The answer is delayed, because the language model is busy or down.', isRetry: true }
  }
  if (last.type === 'retry' && last.cause === 'model') {
    return { what: `The model call failed. Retrying, attempt ${last.attempt + 1}. ${last.detail ?? ''}`, isRetry: true }
  }
  if (last.type === 'retry') return { what: 'The turn was interrupted. Retrying.', isRetry: true }
  const running = new Map<string, string>()
  for (const event of events) {
    if (event.type === 'toolStart') running.set(event.executionId, event.toolName)
    if (event.type === 'toolEnd') running.delete(event.executionId)
  }
  const tools = [...new Set(running.values())].join(', ')
  if (tools) return { what: `Still waiting for ${tools}.` }
  // Of a turn that was begun elsewhere only the finished steps arrive, so the model may well be writing.
  if (!isStreamed) return { what: 'The agent is working. Its answer appears when it is whole.' }
  return { what: 'Still waiting for an answer. This is taking longer than usual.' }
}

/** Dots at first. A retry is told at once, and any other step when nothing has been heard of it for a while. */
export function Progress({ turn, liveText, stopping }: { turn?: Turn; liveText?: string; stopping: boolean }): VNode {
  const now = useNow(1000)
  // By this browser's clock, which may differ from the app's.
  const heardAt = useMemo(() => Date.now(), [turn?.events.length, liveText])
  const textAtEvent = useMemo(() => liveText, [turn?.events.length])
  const { what, isRetry } = doing(turn, liveText !== undefined)
  const slow = now - heardAt >= SLOW_MS
  const told = slow || (isRetry && (liveText ?? '') === (textAtEvent ?? ''))
  return (
    <div class="typing quiet">
      <span role="status">
        {stopping ? (
          turn ? (
            'Stopping. A tool that has begun is left to finish.'
          ) : (
            'Stopping. It is skipped when its turn comes.'
          )
        ) : told ? (
          what
        ) : (
          <span class="unseen">The agent is working</span>
        )}
      </span>{' '}
      {slow && <span aria-hidden="true">{duration(now - heardAt).replace(/\.\d/, '')}</span>}
    </div>
  )
}
