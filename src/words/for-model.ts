// All that Turnkeep itself says to a model. A person never reads these texts: theirs are in for-people.ts.
import type { LargeNumber } from '../exact-json'
import { isFile } from '../record/files'
import type { InputBody, Quote, StoredFile } from '../record/head'
import type { InputEdit } from '../record/views'
import { MARK, withoutMark } from './mark'
import { shorten } from './shorten'

type Notice = { role: 'user'; content: string }
type Call = { toolName: string; status: string }

/** A message from Turnkeep. It may quote a result or a document, which must not pass for a second notice. */
export const notice = (text: string): Notice => ({ role: 'user', content: `${MARK} ${withoutMark(text)}` })

const sentences = (...parts: string[]): string => parts.filter(Boolean).join(' ')

// The turn's input.

function quoted({ from = 'an earlier message', text }: Quote): string {
  return `[Quoting ${from.replace(/\s+/g, ' ')}]\n${(text || '(It has been deleted.)').replace(/^/gm, '> ')}\n`
}

/** A person's message, with what it quotes, submits and attaches. */
export function spokenText(
  { text, quotes = [], value, verb, attachments = [] }: InputBody,
  files: StoredFile[] = [],
): string {
  const taken = [...files]
  const attached = attachments.map((attachment) => {
    const { name = 'a file', contentType, leftOut }: StoredFile = (isFile(attachment) && taken.shift()) || attachment
    return `[Attached ${JSON.stringify(name)} (${contentType})${leftOut ? '. It was left out, and the user is told why' : ''}]`
  })
  const pressed = verb === undefined ? 'Submitted a card' : `Pressed ${JSON.stringify(verb)} on a card,`
  const submitted = value === undefined ? '' : `[${pressed} with ${shorten(JSON.stringify(value), 8000)}]`
  const lines = [...quotes.map(quoted), text, submitted, ...attached].filter((line) => line !== '')
  return quotes.length > 0 ? lines.join('\n').trimEnd() : lines.join('\n')
}

export const SOURCES_HEADING = 'Sources. Cite each that you use by its number in brackets, as in [1].'

export const context = (text: string): Notice =>
  notice(`Context for what follows, which the user has not seen:\n\n${text}`)

export const finishAnswer = (question: string): string =>
  `You could not finish your answer to ${JSON.stringify(shorten(question, 300))}. Finish it now, and do not repeat the calls that you have made.`

export const PROBE_INSTRUCTIONS = 'Reply with the word OK.'

// A caller of the API says these in the user's own voice, so they have no mark.

export const RESULT_NOT_KNOWN = 'The result is not known.'
export const reasonForDecision = (reason: string): string => `The reason for my decision: ${reason}`
export const hearsay = (toolName: string, input: string, output: string): string =>
  `By my own account, ${toolName} was called with ${input}, and gave: ${output}`

// The model's own answer.

export const CUT_OFF_CALL = 'It did not run: your answer reached its length limit. Make fewer calls, or shorter ones.'
export const CUT_OFF_OUTPUT = 'It reached its length limit. Be shorter.'

export const numberTooLarge = ({ path }: LargeNumber): string =>
  `${path ? JSON.stringify(path) : 'It'} is too large to be passed on exactly as a number. ` +
  'Write its exact digits as a string, in quotation marks. If that is refused, tell the user. Never round it.'

export const answerAgain = (why: string): Notice =>
  notice(`That answer was not used. Answer again, with only JSON that fits the schema. ${why}`)

export const wasShown = (cards: object[]): Notice =>
  notice(`The user was shown: ${shorten(JSON.stringify(cards), 4000)}`)

// How a turn ended.

export const ANSWERED_WITHOUT_YOU = notice('A message was answered without you, and is left out here.')
export const ENDED_UNANSWERED = notice('That turn ended before you could answer.')
export const CALL_OUTLIVED_TURN = 'Its turn ended before it could finish.'
export const CALL_STOPPED = 'It did not run: the turn was stopped.'
export const CALL_REPLACED = 'It did not run: the message was replaced.'
export const SUB_AGENT_STOPPED = 'The sub-agent was stopped before it had answered.'
export const SIGN_IN_UNSENT = 'It did not run: the sign-in card could not be sent to the user.'
export const APPROVAL_UNSENT = 'It did not run: no approver could be reached.'

export const stateNotSaved = (why: string): string => `Its change to the state was not saved. ${why}`

function statusesOf(calls: Call[]): string {
  const list = shorten(calls.map(({ toolName, status }) => `${toolName} (${status})`).join(', '), 2000)
  return list && ` Its tool calls stand as follows: ${list}.`
}

/** Stands in the history for a turn whose own messages cannot be kept. */
export const turnLeftOut = (how: 'failed' | 'was stopped', calls: Call[]): Notice =>
  notice(`A turn ${how} and is left out here.${statusesOf(calls)}`)

export function turnStopped(byNewMessage: boolean, withdrawn: Call[], unknown: Call[]): Notice {
  const list = (what: string, calls: Call[]): string =>
    calls.length > 0
      ? `These calls were ${what}: ${shorten(calls.map(({ toolName }) => toolName).join(', '), 2000)}.`
      : ''
  return notice(
    sentences(
      byNewMessage
        ? 'The user stopped this turn by writing again. Answer their messages together.'
        : 'The user stopped this turn before you had answered. Do not take it up again unless they ask.',
      list('withdrawn, and will not run', withdrawn),
      list('interrupted, and may or may not have taken effect', unknown),
    ),
  )
}

/** Empty if the history has gone back to before the replaced message, and no call has acted since. */
export function takenBack(historyWentBack: boolean, calls: (Call & { input: string })[]): string {
  const list = calls
    .map(({ toolName, input, status }) => `${toolName} with ${shorten(input, 500)} (${status})`)
    .join('; ')
  return sentences(
    historyWentBack ? '' : 'The user has taken back part of this conversation. Their next message takes its place.',
    list && `In answers that the user has taken back, you made these calls: ${list}.`,
    list && 'What they did stands. Do not repeat it, and tell the user of it.',
  )
}

// Sub-agents.

export const SUB_AGENT_ASKS = 'The sub-agent has asked for approval.'
export const SUB_AGENT_WORKS = 'The sub-agent has not finished yet.'
export const TASK_WITHDRAWN = 'It was withdrawn: the task is no longer wanted.'
export const SUB_AGENT_UNSURE =
  'One of its calls was interrupted, and may or may not have taken effect. You will be told once that is known. ' +
  'Tell the user so, assume neither, and do not ask for it again.'
export const SUB_AGENT_ERASED =
  "The sub-agent's work was erased before it had answered. What it had begun may have taken effect. " +
  'Tell the user so, and do not ask for it again unless they do.'

export const subAgentBecameUnsure = (name: string): string => `News of sub-agent "${name}": ${SUB_AGENT_UNSURE}`

export const subAgentHadEnded = (name: string, answer: string): string =>
  `Sub-agent "${name}" had ended before it could be stopped: ${answer}\nTell the user.`

export const subAgentFailed = (text: string, calls: Call[]): string =>
  `The sub-agent did not finish. ${text || 'Stopped.'}${statusesOf(calls)}`

export const subAgentSaysMore = (name: string | undefined, text: string): string =>
  `Sub-agent "${name}" has more to say: ${text}\nTell the user.`

// A history that is too long, or that the model refuses.

export const SUMMARISE =
  'Summarise this conversation for the assistant that will carry it on. Keep names, numbers, ids, decisions, ' +
  'what each tool call did, and whatever is still open. Write the summary and nothing else.'
export const SUMMARY_WITHHELD = '(It was withheld.)'
export const PIECE_NOT_SUMMARISED = '\n(A part of the conversation could not be summarised.)'
export const MESSAGE_LEFT_OUT = '(This message is left out, because the model refused it.)'
export const EARLIER_LEFT_OUT = notice(
  'Earlier messages are left out here. Ask about them, rather than guess or do anything again.',
)
export const CONNECTION_TEST = notice('This only tests the connection. Answer "OK".')

export const resultShortened = (start: string): string =>
  `${start}… [shortened, to make room in this turn. Do not repeat a call that changes something to see the rest.]`

export const nextPiece = (summary: string, piece: string): string =>
  (summary && `Summary so far:\n${summary}\n\nIt goes on:\n`) + piece

export const summary = (text: string): Notice => notice(`A summary of the conversation so far:\n${text}`)

// Why a call did not run, and how one stands.

export const CALL_UNDER_WAY =
  'It did not run: the same call is awaiting approval or in progress, and no second one was made. Do not call it again.'
export const CALL_MADE_TWICE = 'It did not run: you made the same call twice in one answer, and only the first counts.'
export const CALL_DONE_ALREADY =
  'It did not run again: the same call has just been made, and that took effect. ' +
  'Repeat it only if the user wants it to happen twice. They will then be asked.'
export const CALL_AFTER_DISMISSAL = 'The tool did not run: your task has been withdrawn. Only say what has been done.'
export const SIGN_IN_EXPIRED = 'The user did not sign in in time, so the tool did not run.'
export const NOT_SIGNED_IN = 'It did not run, because the user is not signed in.'
export const TOOL_TURNED_OFF =
  'An operator has turned this tool off. Tell the user so, and do not call it again in this turn.'
export const TOOL_CANNOT_RUN = 'Nothing here can run it.'
export const ONCE_KEY_UNSTEADY = 'Its "onceKey" must give the same text for the same input.'
export const MALFORMED_CALL = 'The arguments were not valid JSON. Call the tool again with a JSON object.'

export const CALL_NOT_RUN = 'The tool did not run.'
export const CALL_FAILED = 'The tool failed.'
export const CHECK_TOO_SLOW = 'checking the call took too long.'

export const checkFailed = (why: string): string => `checking the call failed: ${why}`
export const notRunBecause = (why: string): string => `The tool did not run, because ${why}`
export const noSuchTool = (names: string[]): string => `There is no such tool. The tools are: ${names.join(', ')}.`
export const invalidArguments = (why: string): string =>
  `The arguments are invalid. Correct them and call again. ${why}`
export const callHasLargeNumber = (large: LargeNumber): string => `It did not run. ${numberTooLarge(large)}`
export const callTimedOut = (ms: number): string => `It did not finish within ${ms / 1000} s.`
export const resultNotSaved = (why = 'Its result could not be saved.'): string => `The tool ran. ${why}`

export const callRefused = (wasInDoubt: boolean, why: string): string =>
  `The tool ${wasInDoubt ? 'was not run again' : 'did not run'}. ${why}`

export const tooManyCalls = (limit: number): string =>
  `The tool did not run: one step may make ${limit} calls. Ask for it again in the next.`

export const ledgerFull = (limit: number): string =>
  `The tool did not run: this conversation has ${limit} unsettled calls and reminders already.`

export const RESULT_NOT_KEPT = 'No result of this call was kept.'

export const TOOL_ENDINGS = {
  empty: 'The tool returned nothing.',
  unsure: 'The tool could not tell whether it took effect.',
  reportedError: 'The tool reported an error.',
  unshowable: 'It threw a value that cannot be shown.',
}

export const TOOLSET = {
  signInTool: (name: string): string => `Asks the user to sign in to ${name}, whose tools you get once they have.`,
  unreachable: (name: string): string => `Its server, ${name}, cannot be reached.`,
  needsSignIn: (name: string): string => `${name} needs a sign-in first.`,
}

const LATER = 'You will be told the outcome in a later message. Do not call the tool again for this.'

export const CALL_NOTES = {
  approval: `It has not run: approval was asked. ${LATER}`,
  signIn: `The user was asked to sign in. ${LATER}`,
  operation: `It has started and is in progress. ${LATER}`,
  unknown: 'The call was interrupted. It may or may not have taken effect. Tell the user so, and assume neither.',
  toRunAgain: `The call was interrupted, and may have taken effect. ${LATER}`,
  expired: 'It did not run: the request expired.',
  denied: 'It did not run: it was denied.',
}

/** A sub-agent that `owesAnswer` has no user to tell. */
export function callNews({ toolName, status }: Call, input: string, outcome: string, owesAnswer: boolean): Notice {
  const next = owesAnswer ? 'Go on with your task, and end with your whole answer to it.' : 'Tell the user.'
  return notice(`Your earlier call of ${toolName} with ${shorten(input, 1000)} is now ${status}: ${outcome}\n${next}`)
}

// Requests that people change or take back.

export const WITHDRAWN_BY_ASKER = 'It did not run: the person who asked has withdrawn the request.'

export const inputEdited = (toolName: string, { changes }: InputEdit): Notice =>
  notice(
    `An approver changed the input of your call of ${toolName}: ${shorten(JSON.stringify(changes), 4000)}. ` +
      'The changed call takes the place of yours, so do not make yours again.',
  )

export const PENDING = {
  list:
    "Lists the speaker's own requests that await approval, reminders and tasks in this conversation, each with its id. " +
    'Use it when they ask what is open, or want to cancel or change something.',
  cancel:
    "Withdraws one of the speaker's requests, or cancels their reminder or task, by its id from list_pending. " +
    'When they change their mind, cancel the old one before you ask for a new one. Otherwise both may happen.',
  cancelled: 'It is cancelled, and will not happen.',
  taskCancelled: 'It has been told to stop. What it has done already may stand.',
  notOpen:
    'Nothing was cancelled: the speaker has nothing open under that id. It may have been decided or have happened.',
}

export const notCancelled = (ids: string[]): string =>
  `It was too late to cancel ${ids.join(', ')}, which had just been decided or had ended. Tell the user so.`
