import type { Execution } from '../../record/head'
import { readTurns } from '../../record/logs/journal'
import type { Thread } from '../../record/thread'

/** Whether an attempt before the one in flight may have had its effect, so that nobody can say "it did not run". */
export async function mayHaveActed(thread: Thread, { id, resolvedBy, run }: Execution): Promise<boolean> {
  if (resolvedBy === 'operator') return true
  const { active } = thread.head
  // A sub-agent tells of its own effects.
  if (run.attempts < 2 || run.child || !active) return false
  // An attempt that ended by asking for a sign-in has an end in the journal. One that lost its worker has none.
  const [turn] = await readTurns(thread, active.turn, active.turn)
  const count = (type: 'toolStart' | 'toolEnd'): number =>
    turn?.events.filter(({ event }) => event.type === type && event.executionId === id).length ?? 0
  return count('toolStart') > count('toolEnd') + 1
}
