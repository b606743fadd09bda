// A task is a thread of its own. All the steps and waits of a workflow are calls of that thread's first turn.
import type { Call, Head } from './head'
import { digest, TASKS_CHANNEL, threadIdFor } from './names'
import type { ToolExecution } from './views'

export const TASK_TURN = 1

/** One caller's key can never name another's task. */
export const taskIdFor = (key: string, owner?: string): string => threadIdFor(TASKS_CHANNEL, digest([owner, key], 32))

/** The same for a conversation of tasks. No thread has this id. */
export const conversationIdFor = (owner: string | undefined, name: string): string => digest([owner, name], 32)

export const runsWorkflow = ({ task }: Head): boolean => task?.workflow !== undefined

export const isOpenTask = ({ task }: Head): boolean => task !== undefined && !task.ended

/** Gives true in a task's thread, and in those of its sub-agents. Nobody is there to send their work again. */
export const servesTask = ({ chat }: Head): boolean => chat.conversation?.channelId === TASKS_CHANNEL

/** What a workflow can ask for. `undo` is the engine's own. */
export type StepKind = NonNullable<ToolExecution['stepKind']>

export const stepKeyFor = (kind: StepKind, name: string): string => `${kind} ${name}`

export const stepKeyOf = (call: Call): string => (call.kind !== 'tool' && call.stepKey) || ''

export function parseStepKey(key: string): { kind: StepKind; name: string } {
  const space = key.indexOf(' ')
  return { kind: key.slice(0, space) as StepKind, name: key.slice(space + 1) }
}

export const isUndo = (key: string): boolean => parseStepKey(key).kind === 'undo'
