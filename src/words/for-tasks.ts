// What a task says of itself, to an operator, a program or the model of the chat that began it.
import { shorten } from './shorten'

export const WAIT_WITHDRAWN = 'The task is ending, so it no longer waits for this.'

export const STARTED = 'It has begun as a task of its own.'

export const CANCELLED = 'The task was cancelled.'

export const workflowRemoved = (name: string): string => `This build has no workflow "${name}".`

export const workflowOlder = (name: string, has: number, began: number): string =>
  `This build has version ${has} of workflow "${name}", and the task began under version ${began}.`

export const inputRefused = (why: string): string => `This build's schema refuses the task's input: ${why}`

export const stepNotMet = (recorded: string, asked: string | undefined): string =>
  `The task has recorded ${recorded}, which this build's workflow does not reach. ` +
  (asked ? `It asks for ${asked} instead.` : 'It ends before that.')

export const undoRemoved = (name: string): string =>
  `Step "${name}" is to be undone, and this build gives it no "undo".`

export const stepUnknown = (name: string): string =>
  `"${name}" may or may not have taken effect. An operator can resolve it.`

export const undoFailed = (name: string, why: string): string => `The undo of "${name}" failed: ${why}`

export const stepNames = (names: string[]): string | undefined =>
  shorten(names.map((name) => `"${name}"`).join(', '), 1000) || undefined

export const withStanding = (error: string, names: string | undefined): string =>
  names
    ? `${error} These steps have taken effect, or may have, and were not undone: ${names}. A new call would repeat them.`
    : error

export const AWAITS_ELSEWHERE = 'The workflow has awaited something outside `flow` for a minute. Put that into a step.'

export const tooManyWaits = (limit: number): string =>
  `A task may have ${limit} waits open. One that has lost a race stays open until its timeout, so give it one.`

export const resultNotSaved = (why: string): string => `The workflow has completed. ${why}`

export const SEE_THREAD = "The task's thread needs attention."

export const ERASED = 'The task was erased before it had ended.'

export const wouldFail = (why: string): string => `Its workflow would throw, and its steps would be undone: ${why}`
