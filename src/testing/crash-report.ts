// Says in plain words where a fault came, and what followed from it.
import type { ThreadEvent } from '../record/views'
import type { Point } from './trial'

export const FAULTS = {
  crashBefore: 'the process crashed just before',
  crashAfter: 'the process crashed just after',
  lostAnswer: 'the answer was lost while',
} as const

export type FaultKind = keyof typeof FAULTS

function stored(event: ThreadEvent): string[] {
  switch (event.type) {
    case 'input':
      return ['the start of the turn']
    case 'step':
      return ["the model's answer"]
    case 'toolStart':
      return [`that "${event.toolName}" is about to run`]
    case 'toolEnd':
      return [`the result of "${event.toolName}"`]
    case 'approval':
      return [`the approval of "${event.toolName}" as ${event.decision}`]
    case 'turnEnd':
      return ['the end of the turn']
    default:
      return []
  }
}

function doing({ service, what, events = [], previous }: Point): string {
  const [verb, ...words] = what.split(' ')
  if (service === 'model') return 'asking the model'
  if (service === 'channel') return `sending ${words.join(' ')}`
  if (service === 'data') return `your own storage.${verb}() of ${words.join(' ')}`
  const saved = events.flatMap(stored)
  if (saved.length > 0) return `saving ${new Intl.ListFormat('en').format(saved)}`
  const [since] = previous ? stored(previous) : []
  return `some of Turnkeep's bookkeeping${since ? ` (the last thing saved was ${since})` : ''}`
}

function consequences(events: ThreadEvent[]): string[] {
  const unknown = events.flatMap((event) =>
    event.type === 'toolEnd' && event.status === 'unknown' ? event.toolName : [],
  )
  if (unknown.length > 0) {
    return [
      `Nobody can tell whether "${unknown[0]}" had its effect, so it became "unknown" and was not run again. ` +
        `Let the test allow for that, or make it safe to repeat: use its idempotencyKey, and set replay: 'safe'.`,
    ]
  }
  const failures = events.flatMap((event) => (event.type === 'error' ? `A turn failed: ${event.message}` : []))
  if (!events.some((event) => event.type === 'retry' && event.cause === 'takeover')) return failures
  return [
    ...failures,
    "A new process took the turn over. It runs a handler again from its start, skips the steps that had finished, and repeats a replay: 'safe' tool or step that had not. So check that:",
    '  - every side effect of a handler is inside turn.step(), or it happens twice;',
    "  - whatever is marked replay: 'safe' uses its idempotencyKey, or it happens twice;",
    '  - no step changes turn.state or replies, or that is lost. Return a value from the step, and use it afterwards.',
  ]
}

export interface Failure {
  name: string
  kind: FaultKind
  point: Point
  error: unknown
  events: ThreadEvent[]
}

export function crashReport({ name, kind, point, error, events }: Failure): string {
  const during = point.during ? `During the turn for ${JSON.stringify(point.during.slice(0, 80))}, ` : ''
  const broke = String((error as Error | undefined)?.message ?? error).trim()
  return [
    `The scenario passes as it is, but not after ${kind === 'lostAnswer' ? 'a lost answer' : 'a crash'}.`,
    `Where: ${during}${FAULTS[kind]} ${doing(point)}.`,
    `What broke: ${broke.replace(/\n(?=.)/g, '\n  ')}`,
    consequences(events).join('\n'),
    `To run only this case: checkCrashes(scenario, { only: '${name}' })`,
  ]
    .filter(Boolean)
    .join('\n\n')
}
