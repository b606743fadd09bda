// Says in plain words where a fault came, and what followed from it.
import type { ThreadEvent } from '../record/views'
import type { Point, Trial } from './trial'

export const FAULTS = {
  crashBefore: 'the process crashed just before',
  crashAfter: 'the process crashed just after',
  lostAnswer: 'the answer was lost while',
  restart: 'the app was restarted while',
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

function doing({ service, what, events = [], previous, running }: Point): string {
  if (service === 'remote')
    return `${running.length === 1 ? `"${running[0]?.toolName}"` : 'your code'} waited for ${what}`
  if (service === 'task') return `a task waited for ${what}`
  const [verb, ...words] = what.split(' ')
  if (service === 'model') return 'asking the model'
  if (service === 'channel') return `sending ${words.join(' ')}`
  if (service === 'data') return `your own storage.${verb}() of ${words.join(' ')}`
  const saved = events.flatMap(stored)
  if (saved.length > 0) return `saving ${new Intl.ListFormat('en').format(saved)}`
  const [since] = previous ? stored(previous) : []
  return `some of Turnkeep's bookkeeping${since ? ` (the last thing saved was ${since})` : ''}`
}

/** What the tools and steps that met the fault may have done wrong, and the remedy. */
function suspects({ kind, events, trial }: Failure): string[] {
  const { service = '', running = [] } = trial.struck ?? {}
  const lostAnswer = kind === 'lostAnswer' && ['remote', 'data'].includes(service)
  const hasFailed = (id: string): boolean =>
    events.some((event) => event.type === 'toolEnd' && event.executionId === id && event.status === 'failed')
  return [...trial.calls.values()].flatMap(({ id, toolName, replay, attempts }) => {
    const tookLossForFailure = lostAnswer && running.some((call) => call.id === id) && hasFailed(id)
    if (replay === 'readOnly' && (attempts > 1 || tookLossForFailure)) {
      return (
        `"${toolName}" is marked readOnly, so it is run again freely. If it changes anything, that happens twice. ` +
        `Remove readOnly from it.`
      )
    }
    if (attempts > 1) {
      return (
        `"${toolName}" is marked replay: 'safe', so it was run again under the same idempotencyKey. If its effect ` +
        `happened twice, it ignores that key. Send the key to a system that acts once for each key, or remove replay: 'safe'.`
      )
    }
    if (!tookLossForFailure) return []
    return (
      `"${toolName}" turned the lost answer into a plain error, which says that nothing happened and invites another try. ` +
      `Let the original error through, pass it on as the new error's cause, or throw context.outcomeUnknown().`
    )
  })
}

function consequences(events: ThreadEvent[]): string[] {
  const unknown = events.flatMap((event) =>
    event.type === 'toolEnd' && event.status === 'unknown' ? event.toolName : [],
  )
  if (unknown.length > 0) {
    return [
      `Nobody can tell whether "${unknown[0]}" had its effect, so it became "unknown" and was not run again. ` +
        `Let the test allow for that, or make it safe to repeat: use its idempotencyKey, and set replay: 'safe'. If it only reads, set readOnly: true.`,
    ]
  }
  const failures = events.flatMap((event) => (event.type === 'error' ? `A turn failed: ${event.message}` : []))
  if (!events.some((event) => event.type === 'retry' && event.cause === 'takeover')) return failures
  return [
    ...failures,
    "A new process took the turn over. It runs a handler or a workflow again from its start, skips the steps that had finished, and repeats a readOnly or replay: 'safe' tool or step that had not. So check that:",
    '  - every side effect of a handler is inside turn.step(), and of a workflow inside flow.step(), or it happens twice;',
    "  - whatever is marked replay: 'safe' uses its idempotencyKey, or it happens twice;",
    '  - whatever is marked readOnly changes nothing;',
    '  - no step changes turn.state or replies, or that is lost. Return a value from the step, and use it afterwards.',
  ]
}

export interface Failure {
  name: string
  kind: FaultKind
  point: Point
  error: unknown
  events: ThreadEvent[]
  trial: Trial
}

export function crashReport(failure: Failure): string {
  const { name, kind, point, error, events, trial } = failure
  const during = point.during ? `During the turn for ${JSON.stringify(point.during.slice(0, 80))}, ` : ''
  const broke = String((error as Error | undefined)?.message ?? error).trim()
  return [
    `The scenario passes as it is, but not after ${kind === 'lostAnswer' ? 'a lost answer' : kind === 'restart' ? 'a restart' : 'a crash'}.`,
    `Where: ${during}${FAULTS[kind]} ${doing(point)}.`,
    `What broke: ${broke.replace(/\n(?=.)/g, '\n  ')}`,
    ...new Set(suspects(failure)),
    consequences(events).join('\n'),
    `To run only this case: checkCrashes(scenario, { ${trial.isStubborn ? 'stubborn: true, ' : ''}only: '${name}' })`,
  ]
    .filter(Boolean)
    .join('\n\n')
}
