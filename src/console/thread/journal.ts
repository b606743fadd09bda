import type { Entry, Turn } from '../api/shapes'

/** Joins two readings of the journal, oldest turn first. They may overlap, and either may be the newer. */
export function mergeTurns(known: Turn[], read: Turn[]): Turn[] {
  const byNumber = new Map(known.map((turn) => [turn.turn, turn]))
  for (const turn of read) {
    const before = byNumber.get(turn.turn)
    const events = new Map([...(before?.events ?? []), ...turn.events].map((entry) => [entry.sequence, entry]))
    byNumber.set(turn.turn, {
      ...before,
      ...turn,
      finished: turn.finished || before?.finished === true,
      events: [...events.values()].sort((a, b) => a.sequence - b.sequence),
    })
  }
  return [...byNumber.values()].sort((a, b) => a.turn - b.turn)
}

export function turnOf(entry: Entry): Turn {
  return { turn: entry.turn, finished: entry.event.type === 'turnEnd', events: [entry] }
}

export function executionIds(turns: Turn[]): string[] {
  const ids = turns.flatMap(({ events }) =>
    events.flatMap(({ event }) => ('executionId' in event ? event.executionId : [])),
  )
  return [...new Set(ids)]
}
