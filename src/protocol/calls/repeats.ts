// What happens when the model makes a call that it has made before.
import type { RunnableTool } from '../../agent/agent'
import { isSettled, keyOf } from '../../record/calls'
import type { Call, CallPlan } from '../../record/head'
import * as forModel from '../../words/for-model'
import { effectOf } from './effects'

/** `path` has the calls of the sub-agents that led to it and then itself, each with the model step that made it. */
export type TurnCall = Call & { path: { id: string; step: number }[] }

export interface EarlierCalls {
  /** Those before it in the same answer. */
  siblings: CallPlan[]
  /** Those that the running turn has made or reported, with those of the agents above and below it, oldest first. */
  ofTurn: TurnCall[]
  /** Those of the whole conversation that are unsettled, or that the model has yet to hear of. */
  open: Call[]
  /** The ids of the calls that the model has been told not to repeat. */
  warnedOf: string[]
}

type Repeat =
  /** `key` is the idempotency key of an earlier call, which this one takes. */
  | { verdict: 'run'; key?: string }
  | { verdict: 'ask'; key?: string }
  | { verdict: 'refuse'; why: string; warnsOf?: string }

/** In a group, two people who ask for the same thing want it twice. */
const areSame = (a: CallPlan, b: CallPlan<Call['kind']>): boolean =>
  b.kind !== 'step' &&
  a.toolName === b.toolName &&
  a.inputHash === b.inputHash &&
  a.requestedBy?.id === b.requestedBy?.id

/** The calls of one answer run side by side, so only a later answer's can come between two others. */
function isAfter({ path }: TurnCall, first: TurnCall): boolean {
  const fork = path.findIndex(({ id }, depth) => id !== first.path[depth]?.id)
  return (path[fork]?.step ?? 0) > (first.path[fork]?.step ?? Infinity)
}

/** A call that only ran again under an earlier one's key is no new effect, and a sub-agent's are those of its calls. */
function hasEffectSince(first: TurnCall, { ofTurn }: EarlierCalls): boolean {
  const effects = ofTurn.filter((call) => call.kind !== 'child' && effectOf(call) !== 'nothing')
  const before = new Set(effects.filter((call) => !isAfter(call, first)).map(keyOf))
  return effects.some((call) => !before.has(keyOf(call)))
}

/** Nobody asks this about a `readOnly` call, which may always be repeated. */
export function repeatOf(call: CallPlan, tool: RunnableTool, earlier: EarlierCalls): Repeat {
  const repeatable = tool.repeatable === true
  const isSame = (other: CallPlan<Call['kind']>): boolean => areSame(call, other)
  const isOfTurn = ({ id }: Call): boolean => earlier.ofTurn.some((other) => other.id === id)
  const unsettled = [...earlier.open, ...earlier.ofTurn.filter(({ status }) => !isSettled(status))]
  const open = unsettled.filter((other) => isSame(other) && !(repeatable && isOfTurn(other)))
  const isLeftUnknown = (other: Call): boolean => effectOf(other) === 'unknown' && other.status !== 'pending'
  if (!open.every(isLeftUnknown)) return { verdict: 'refuse', why: forModel.CALL_UNDER_WAY }
  if (repeatable) return { verdict: 'run' }
  if (earlier.siblings.some(isSame)) return { verdict: 'refuse', why: forModel.CALL_MADE_TWICE }

  const isKeyed = call.kind === 'tool' && call.replay === 'safe'
  // A key names one task, so the key of a task that is over could begin nothing.
  const isSpent = (first: Call): boolean => first.kind === 'tool' && first.taskLeft !== undefined
  const keyAfter = (first: Call): string | undefined => (isKeyed && !isSpent(first) ? keyOf(first) : undefined)
  // The doubt about the first has this one approved. Under the first one's key, it can only finish the same act.
  if (open[0]) return { verdict: 'run', key: keyAfter(open[0]) }
  const same = earlier.ofTurn.filter(isSame)
  const first = same.findLast((other) => effectOf(other) === 'done') ?? same.at(-1)
  // If the first one's task has left effects, its `onceKey` or its doubt stands in this one's way.
  if (!first || isSpent(first) || hasEffectSince(first, earlier)) return { verdict: 'run' }
  const isDone = isSettled(first.status) && effectOf(first) === 'done'
  if (!isDone || (isKeyed && !first.approval && !tool.onceKey)) return { verdict: 'run', key: keyAfter(first) }
  return earlier.warnedOf.includes(first.id)
    ? { verdict: 'ask' }
    : { verdict: 'refuse', why: forModel.CALL_DONE_ALREADY, warnsOf: first.id }
}
