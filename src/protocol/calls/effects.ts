// What a call has done to the world outside. Every rule and every message that depends on it asks here.
import { isSettled, waitOf } from '../../record/calls'
import type { Call, ChildCall } from '../../record/head'
import { isUndo, parseStepKey, stepKeyOf } from '../../record/tasks'

type Effect = 'nothing' | 'done' | 'underWay' | 'unknown'

/** A sub-agent that was dismissed, or erased, never said how far it had got. */
function effectOfChild({ status, inDoubt, answered, acted }: ChildCall): Effect {
  if (!isSettled(status)) return inDoubt ? 'unknown' : 'underWay'
  if (!answered) return status === 'completed' ? 'done' : 'unknown'
  return acted?.length === 0 ? 'nothing' : 'done'
}

const isPartlyDone = (call: Call): boolean => call.kind === 'tool' && call.taskLeft === 'effects'

export function effectOf(call: Call): Effect {
  const { status } = call
  if (call.replay === 'readOnly' || call.attempts === 0) return 'nothing'
  if (call.kind === 'child') return effectOfChild(call)
  if (isSettled(status)) return status === 'completed' || isPartlyDone(call) ? 'done' : 'nothing'
  if (status === 'inFlight' || ['event', 'thread'].includes(waitOf(call)?.on ?? '')) return 'underWay'
  return call.inDoubt ? 'unknown' : 'nothing'
}

/** A tool that threw may have done part of its work first, so this also counts one that has failed. */
export function mayHaveActed(call: Call): boolean {
  const { status } = call
  const threw = status === 'failed' && call.attempts > 0 && call.replay !== 'readOnly' && call.kind !== 'child'
  return threw || effectOf(call) !== 'nothing'
}

/** The names of the tools that may have acted in these calls, those of their sub-agents included. */
export function toolsThatActed(calls: Call[]): string[] {
  const namesIn = (call: Call): string[] => [call.toolName, ...((call.kind === 'child' && call.acted) || [])]
  return [...new Set(calls.filter(mayHaveActed).flatMap(namesIn))]
}

/** The names of those of a workflow's steps, sends and sub-agents that have acted, or may have, and were not undone. */
export function stepsThatStand(calls: Call[]): string[] {
  const nameOf = (call: Call): string => parseStepKey(stepKeyOf(call)).name
  const undos = new Map(calls.filter((call) => isUndo(stepKeyOf(call))).map((undo) => [nameOf(undo), undo.status]))
  const stands = (call: Call): boolean =>
    undos.has(nameOf(call)) ? undos.get(nameOf(call)) !== 'completed' : effectOf(call) !== 'nothing'
  return [...new Set(calls.filter(stands).map(nameOf))]
}
