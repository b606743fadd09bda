// All that Turnkeep itself says to a person in a conversation. What it says to a model is in for-model.ts.
import type { Hold, Problems } from '../record/head'
import type { InputEdit, StepEnding, User } from '../record/views'
import { shorten } from './shorten'

export const WELCOME = 'Hello! Send me a message to get started. In a group or a channel, mention me.'

// What a turn's calls did. A tool's result is written for the model, and may hold what a person must not see.

/** How a call stands, as far as anyone is told. protocol/turns/tell-effects.ts decides it. */
export type Standing = 'notRun' | 'completed' | 'failed' | 'subAgentFailed' | 'underWay' | 'unknown' | 'unclear'
type Told = { call: { toolName: string; displayName?: string }; standing: Standing }

const AFTER_FAILURE: Partial<Record<Standing, string>> = {
  completed: 'did complete.',
  subAgentFailed: 'did not finish, and may have done part of its work. Please check before trying again.',
  underWay: 'is still in progress.',
  unknown: 'may have taken effect. Please check before trying again.',
}

const BEGUN_AND_UNKNOWN =
  'had already begun, and I do not know whether it took effect. Please check before trying again.'

const AFTER_STOP: Record<Standing, string> = {
  notRun: 'did not run.',
  completed: 'had already begun, and it completed.',
  failed: 'had already begun, and it failed.',
  subAgentFailed: 'had already begun, and it failed.',
  underWay: 'had already begun, and is still in progress.',
  unknown: BEGUN_AND_UNKNOWN,
  unclear: BEGUN_AND_UNKNOWN,
}

function sentencesOn(effects: Told[], words: typeof AFTER_FAILURE): string[] {
  const lines = effects.flatMap(({ call, standing }) =>
    words[standing] ? `"${call.displayName ?? call.toolName}" ${words[standing]}` : [],
  )
  return [...new Set(lines)]
}

export const effectsOfUnanswered = (effects: Told[]): string =>
  shorten(sentencesOn(effects, AFTER_FAILURE).join(' '), 2000)

// Calls that have not run, or have not ended.

export const TOOL_TURNED_OFF = 'An operator has turned it off.'

export const UNKNOWN_OUTCOME = 'The call was interrupted. Whether it took effect is unknown.'

// How a turn ended.

const EXPLANATIONS: Record<string, string> = {
  model_filtered: 'I cannot help with that, because the content filter stopped it.',
  model_unavailable: 'I could not reach the language model. Please try again in a moment.',
  budget_exhausted: 'I could not do something that was due, because the allowance was used up.',
  model_empty: 'The language model gave no answer.',
  model_overflow: 'That was too long for the language model. Please try something shorter.',
  model_unsupported_file: 'The language model cannot read that type of file.',
  reply_withheld: 'I cannot give you that answer.',
  step_limit: 'I stopped because this took more steps than one turn allows.',
  step_outcome_unknown:
    'I was interrupted, and I do not know whether that took effect. Please check before trying again.',
}

/** A person is never shown a failure's own text, which is for the operator. */
export const explanationOf = (code: string): string =>
  EXPLANATIONS[code] ?? 'Something went wrong, and I could not finish that.'

export const failed = (code: string, effects: Told[], reference: string): string =>
  [explanationOf(code), effectsOfUnanswered(effects), `Reference: ${reference}`].filter(Boolean).join(' ')

export const callFailed = (reference: string): string => `The call failed (call_failed). Reference: ${reference}`

export const stopped = (effects: Told[]): string => ['Stopped.', ...sentencesOn(effects, AFTER_STOP)].join(' ')

const OVER_BUDGET = {
  person: 'You have used up your allowance for today. It begins anew at midnight UTC.',
  app: 'This agent has used up its allowance for today. It begins anew at midnight UTC.',
}

export const overBudget = (whose: 'person' | 'app', effects: Told[]): string =>
  [OVER_BUDGET[whose], effectsOfUnanswered(effects)].filter(Boolean).join('\n\n')

/** These follow the model's own words. */
export const REMARKS: Record<StepEnding, string> = {
  cutOff: '(This answer was cut off: it reached its length limit.)',
  empty: '(The language model gave no further answer.)',
}

/** Ends a channel's stream if the turn has nothing else to end it with. */
export const DONE = 'Done.'

export const notShown = (isApproval: boolean, reference: string): string =>
  `${isApproval ? 'My request for approval' : 'My reply'} could not be shown here. Reference: ${reference}`

// Holds.

export const HOLD_NOTICES: Partial<Record<Hold['reason'], string>> = {
  paused: 'I am paused just now. Your message is kept, and I will answer it when I am back.',
  model: 'My answer is delayed, because the language model is busy or down. I will answer as soon as it is back.',
}

export const DELAYED = `${HOLD_NOTICES.model} Write "stop" if you no longer need it.`

export const cannotOpen = (reference: string): string =>
  `I cannot open this conversation just now. Your message is kept, and I will answer it once that is mended. Reference: ${reference}`

// Files that a message brought.

const sizeOf = (bytes: number): string =>
  bytes >= 1e6 ? `${Number((bytes / (bytes % 1e5 === 0 ? 1e6 : 2 ** 20)).toFixed(1))} MB` : `${bytes} bytes`

type FileProblem = 'tooLarge' | 'outOfReach' | 'refused' | 'unavailable' | 'empty' | 'wrongType'

export const fileProblems = (maxBytes: number): Record<FileProblem, string> => ({
  tooLarge: `it is larger than ${sizeOf(maxBytes)}`,
  outOfReach: 'I may not fetch files from where it is kept. Send the file itself, in a chat with me alone',
  refused: 'I was not allowed to fetch it, or it is gone',
  unavailable: 'I could not fetch it just now',
  empty: 'it is empty',
  wrongType: 'I cannot read that kind of file',
})

type NamedFile = { name?: string; contentType: string; leftOut?: string }
const MAX_NAMED_FILES = 20

/** A name goes into a code span, where it stays text. */
function fileLeftOut({ name, contentType }: NamedFile, why: string): string {
  const shown = name
    ?.replace(/[`\s]+/g, ' ')
    .replaceAll('<', '‹')
    .trim()
  return `I left out ${shown ? `\`${shown}\`` : contentType.startsWith('image/') ? 'an image' : 'a file'}: ${why}.`
}

/** `surplus` are the files beyond the number that one message may have. Empty if no file was left out. */
export function filesLeftOut(taken: NamedFile[], surplus: NamedFile[]): string {
  return [
    ...taken.flatMap((file) => (file.leftOut ? fileLeftOut(file, file.leftOut) : [])),
    ...surplus
      .slice(0, MAX_NAMED_FILES)
      .map((file) => fileLeftOut(file, `I take at most ${taken.length} in a message`)),
    ...(surplus.length > MAX_NAMED_FILES ? [`I left out ${surplus.length - MAX_NAMED_FILES} more.`] : []),
  ].join('\n\n')
}

// Calls that someone waits for.

export const WORKING = 'Working on it…'
export const SIGN_IN_SENT = 'Please sign in. I have sent you a card in our own chat.'

/** Why a call did not run. The model is given the same reason. */
export const OBSTACLES = {
  notAllowed: 'It is not allowed.',
  turnStopped: 'The turn was stopped.',
  onceOnly: 'This has been done already, or is being done, and it may happen only once.',
  noLongerSafe: 'It is no longer safe to run twice.',
  lacksApproval: 'It now needs an approval that it does not have.',
  toolRemoved: 'The tool no longer exists.',
  toolReplaced: 'Its name now means another tool.',
  notActive: 'It is not available in this turn.',
  checkFailed: 'A check that comes before it failed. Ask for it again.',
}

// Each of these three says why nobody can be asked, and then what the agent's author can do about it.
export const TOO_FEW_APPROVERS = 'too few people may approve it. Name more "approvers".'
export const TOO_FEW_BESIDES_ASKER = `${TOO_FEW_APPROVERS} With "selfApproval: false", the person who asked does not count.`
export const APPROVAL_THREAD_UNREACHABLE =
  'no approver could be reached. Its "approvalThread" is not a conversation that this bot is in.'
export const approversUnreachable = (reached: number, needed: number): string =>
  `${reached === 0 ? 'no approver' : `only ${reached} of the ${needed} approvers needed`} could be reached. ` +
  'An approver must first have a chat with this bot, or have it installed.'

/** The person gets the reason without the advice for the author. */
export function cannotAsk(wasAskedBefore: boolean, reason: string): { why: string; forUser: string } {
  const why = `${wasAskedBefore ? 'Its approvers have changed, and' : 'It needs approval, but'} ${reason}`
  return { why, forUser: why.replace(/(?<=\.) .*/, '') }
}

export const inputMisfits = (how: string): string => `The tool has changed, and its input no longer fits: ${how}.`

export const approvalAskedAgain = (name: string): string =>
  `${name} has not run yet. Who must approve it has changed, so approval has been asked again.`

export function callRefused(name: string, wasInDoubt: boolean, reference: string, why?: string): string {
  return `${name} ${wasInDoubt ? 'was not run again' : 'did not run'}. ${why ?? `Something went wrong. Reference: ${reference}`}`
}

// Requests and forms.

export const CANNOT_BE_CHANGED = 'This cannot be changed.'
export const NO_SUCH_FIELD = 'This form has no such field.'
export const FORM_UNAVAILABLE = 'This form cannot take an answer just now. Please try again later.'

/** What a person wrote goes into a code span, where it stays text. */
const verbatim = (text: string): string =>
  `\`${text
    .replace(/[`\s]+/g, ' ')
    .replaceAll('<', '‹')
    .trim()}\``

const nameOf = (user: User | undefined): string =>
  !user?.name ? 'An approver' : /^\p{L}[\p{L}\p{M} '-]*$/u.test(user.name) ? user.name : verbatim(user.name)

export function inputEdited({ toolName, displayName = toolName }: Told['call'], { by, changes }: InputEdit): string {
  const shown = (value: unknown): string =>
    value === undefined ? 'nothing' : verbatim(shorten(JSON.stringify(value), 300))
  const list = changes.map(({ field, from, to }) => `${verbatim(field)} from ${shown(from)} to ${shown(to)}`)
  return `${nameOf(by)} changed "${displayName}": ${list.join(', ')}.`
}

export const deniedBecause = (
  { toolName, displayName = toolName }: Told['call'],
  by: User | undefined,
  reason: string,
): string => `${nameOf(by)} denied "${displayName}", and said: ${verbatim(reason)}`

export const describeProblems = (problems: Problems): string =>
  Object.entries(problems)
    .map(([name, problem]) => (name ? `"${name}": ${problem}` : problem))
    .join(' ')
