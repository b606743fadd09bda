// What a call has done to the world outside. Every rule and every message that depends on it asks here.
import { isSettled, waitOf } from '../../record/executions'
import type { ChildCall, Execution } from '../../record/head'

export type Effect = 'nothing' | 'done' | 'underWay' | 'unknown'

/** A sub-agent that was dismissed, or erased, never said how far it had got. */
function effectOfChild({ status, run }: Execution, { answered, acted }: ChildCall): Effect {
  if (!isSettled(status)) return run.inDoubt ? 'unknown' : 'underWay'
  if (!answered) return status === 'completed' ? 'done' : 'unknown'
  return acted?.length === 0 ? 'nothing' : 'done'
}

export function effectOf(call: Execution): Effect {
  const { status, run } = call
  if (run.replay === 'readOnly' || run.attempts === 0) return 'nothing'
  if (run.child) return effectOfChild(call, run.child)
  if (isSettled(status)) return status === 'completed' ? 'done' : 'nothing'
  if (status === 'inFlight' || waitOf(call)?.for === 'operation') return 'underWay'
  return run.inDoubt ? 'unknown' : 'nothing'
}

/** A tool that threw may have done part of its work first, so this also counts one that has failed. */
export function mayHaveActed(call: Execution): boolean {
  const { status, run } = call
  const threw = status === 'failed' && run.attempts > 0 && run.replay !== 'readOnly' && !run.child
  return threw || effectOf(call) !== 'nothing'
}

/** The names of the tools that may have acted in these calls, those of their sub-agents included. */
export function toolsThatActed(calls: Execution[]): string[] {
  return [
    ...new Set(calls.filter(mayHaveActed).flatMap(({ toolName, run }) => [toolName, ...(run.child?.acted ?? [])])),
  ]
}
