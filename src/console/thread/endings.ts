import type { Turn } from '../api/shapes'

const stops = { user: 'Stopped', operator: 'Stopped by an operator', interrupt: 'Stopped by the next message' }

/** Marks a finished turn that did not end with a whole answer. */
export function endingOf({ finished, events: entries, attachments }: Turn): string | undefined {
  const events = entries.map(({ event }) => event)
  const [first] = events
  const last = events.at(-1)
  if (!finished || last?.type !== 'turnEnd') return undefined
  if (first?.type === 'input' && first.skipped) return 'Skipped: stopped before it began'
  if (last.stopped) return stops[last.stopped]
  const ending = events.findLast((event) => event.type === 'step')?.ending
  if (ending) return ending === 'cutOff' ? 'Cut off' : 'Empty answer'
  const said = attachments || events.some(({ type }) => type === 'text' || type === 'approval')
  return !said && first?.type === 'input' && first.kind === 'message' ? 'No reply' : undefined
}
