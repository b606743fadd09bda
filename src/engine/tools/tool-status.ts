import { activeTurn } from '../../protocol/draft'
import { hasStatus, openCall } from '../../record/calls'
import type { Run } from '../run/run'

const MAX_LENGTH = 300

/** Gives what shows a line for a call, for as long as that is in flight. */
export async function statusLine(run: Run, executionId: string): Promise<(text: string | undefined) => void> {
  const active = activeTurn(run.thread)
  const body = await run.thread.items.load(active.input.body)
  return (text = '') => {
    const line = String(text).replace(/\s+/g, ' ').trim().slice(0, MAX_LENGTH).toWellFormed()
    if (line === '' || run.signal.aborted || !hasStatus(openCall(run.thread.head, executionId), 'inFlight')) return
    // A worker that took the turn over for its tools has shown nothing yet.
    run.live.open(run.thread, active, body)
    run.live.status(line)
  }
}
