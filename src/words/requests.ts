// What people read on the card of an approval, a form or a sign-in, and what they are told when they answer one.
import type { ApprovalReply } from '../record/head'

export const BUTTONS = { approve: 'Approve', deny: 'Deny', submit: 'Submit', withdraw: 'Withdraw', signIn: 'Sign in' }

export const REPEAT_WARNING = 'An earlier call of this tool may already have taken effect. Approving runs it again.'
export const MAY_REPEAT = 'An earlier call may already have taken effect. This would do it again.'
export const REPEATS = 'An earlier call of this tool has already completed. This would run it again.'
export const NO_ARGUMENTS = 'It takes no arguments.'
export const MAY_EDIT = 'You can change these before you approve.'
export const REASON_LABEL = 'Reason, if you deny'
export const REMINDER = 'Reminder'

const TITLES: Record<string, string> = { deputy: 'Approval overdue', asker: 'Waiting for approval' }

/** Long arguments take several cards, and only the last has the buttons. */
export function titleOf(
  { toolName, displayName, outcome, purpose }: ApprovalReply,
  card: number,
  cards: number,
): string {
  const title = card === cards && !outcome ? (TITLES[purpose ?? ''] ?? 'Approval needed') : 'Approval'
  const tool = displayName ? `${displayName} (${toolName})` : toolName
  return `${title}${cards > 1 ? ` (part ${card} of ${cards})` : ''}: ${tool}`
}

export const askedBy = (name: string): string => `Asked by ${name}`
export const changedBy = (name = 'an approver'): string => `Changed by ${name}`
export const expires = (day: string, time: string): string => `Expires ${day} at ${time}`
export const approvalCount = (needed: number, given: number): string => `Needs ${needed} approvals, and has ${given}`

/** One sentence on how a request ended. `isLate` is for someone who has answered after that. */
export function outcomeOf({ decision, by = [] }: NonNullable<ApprovalReply['outcome']>, isLate = false): string {
  if (decision === 'expired') return 'This request has expired. Nothing was done.'
  if (decision === 'withdrawn') return 'This request was withdrawn. Nothing was done.'
  const verdict = isLate
    ? `Already ${decision}`
    : { approved: 'Approved', denied: 'Denied', answered: 'Answered' }[decision]
  const isNamed = by.length > 0 && by.every(({ name }) => name)
  return isNamed ? `${verdict} by ${by.map(({ name }) => name).join(' and ')}.` : `${verdict}.`
}

// The answer to a click.

export const STALE =
  'Another approver has changed this request, so your approval did not count. Please look at it again.'
export const VALUE_REFUSED = 'A value was refused.'
export const GONE = 'This request no longer exists.'
export const NOT_YOURS = {
  approval: 'This request is not yours to decide.',
  form: 'This request is not yours to answer.',
  withdrawal: 'This request is not yours to withdraw.',
}

export function afterClick({ outcome, approvalsGiven, approvalsNeeded }: ApprovalReply, changed: boolean): string {
  if (outcome) return outcomeOf(outcome, !changed)
  const count = `${approvalsGiven} of ${approvalsNeeded}`
  return `${changed ? 'Your approval is recorded' : 'You have already approved'}: ${count}. Nothing runs until the rest are given.`
}

// Signing in.

export const SIGN_IN = 'Please sign in, so that I can go on.'
export const SIGN_IN_FOR_GROUP = 'Please sign in, so that I can go on with what you asked in a group.'
export const CODE_REFUSED = 'That code was not accepted. Press "Sign in" on the card to get a new one.'

// What is wrong with a value that someone has typed.

export const PROBLEMS = {
  required: 'This is required.',
  severalValues: 'Give a single value.',
  noNumber: 'Write a number, such as 12 or 12.5.',
  notWhole: 'Write a whole number.',
  tooLarge: 'This number is too large.',
  noDate: 'Write the date as year-month-day, such as 2027-01-31.',
  noSuchDay: 'There is no such day.',
  notYesOrNo: 'Answer yes or no.',
  ambiguous: (one: string, other: number): string => `This could be ${one} or ${other}. Write one of those.`,
  tooLong: (limit: number): string => `Write at most ${limit} characters.`,
  noChoice: (choices: unknown[]): string => `Choose from: ${choices.join(', ')}.`,
}
