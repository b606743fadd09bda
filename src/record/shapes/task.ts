import type { User } from '../views'
import type { StoredState } from './checkpoint'
import type { Payload } from './log'

/** The conversation of a task that another agent has delegated. */
export interface TaskConversation {
  id: string
  /** The other recent tasks in it, each with the last of its turns that this task's history tells of. */
  seen: Record<string, number | 'ended'>
  /** The state that the task began with. It tells what the task has changed, even once its checkpoints have expired. */
  startState?: StoredState
}

/** What a task was begun with. A task with no `workflow` is the agent's own work on a prompt. */
export interface TaskOrigin {
  workflow?: {
    name: string
    version: number
    /** The input is as the caller sent it, because what the schema makes of it is not JSON. */
    unparsed?: boolean
  }
  /** What the schema made of an `unparsed` input, if that can be stored. Otherwise each run parses the input again. */
  typedInput?: StoredState
  user?: User
  /** Whoever may read the task, if a front end keeps its callers apart. */
  owner?: string
  conversation?: TaskConversation
  /** The tool call that began the task, and gets its result. */
  caller?: { threadId: string; executionId: string }
  /** This tells a repeat of the request from another request under the same key. */
  requestHash: string
}

export type TaskOutcome = { status: 'completed'; result?: Payload } | { status: 'failed' | 'cancelled'; error?: string }

export interface StoredTask extends TaskOrigin {
  input: Payload
  /** How many of its steps and waits have ended. Each has its place in that count as its `order`. */
  outcomes: number
  /** The events that came before anything waited for them, oldest first. */
  early?: { name: string; value: Payload }[]
  /** The wake-ups that were sent for its waits, which an earlier event brings forward. */
  timers?: { at: number; receipt?: string }[]
  /** The function has been seen to await something outside `flow`, so a worker waits this long for it to go on. */
  lingerMs?: number
  /** The task is to end like this. Nothing new begins from now on, except the undoing of its steps. */
  ending?: Exclude<TaskOutcome, { status: 'completed' }>
  /** `standing` names the steps of a workflow that did not complete, whose effects were not undone. */
  ended?: TaskOutcome & { at: number; standing?: string }
}
